# The bundled curriculum. Cells are [row, column], from the top left.
version: 1
grid_size: 7
start: [0, 0]
max_steps: 60
stages:
  - name: fixed_goal_open_field
    start_episode: 0
    goal: [6, 6]
    step_reward: -0.01

  - name: shifting_goal
    start_episode: 5
    goal: random
    step_reward: -0.01

  - name: static_obstacle_layout
    start_episode: 10
    goal: random
    obstacles: [[1, 3], [2, 3], [3, 3], [5, 4]]
    step_reward: -0.01
    obstacle_reward: -0.2

  - name: increased_penalties
    start_episode: 15
    goal: random
    obstacles: [[1, 3], [2, 3], [3, 3], [5, 4]]
    step_reward: -0.03
    obstacle_reward: -0.4

  - name: dynamic_obstacle_challenge
    start_episode: 20
    goal: random
    obstacles: [[1, 3], [2, 3], [3, 3], [5, 4]]
    resample_prob: 0.1
    step_reward: -0.03
    obstacle_reward: -0.4
