"""Turn the episodes that `score(..., record=True)` wrote into a Minari dataset."""

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer


def to_minari(path: str, name: str, env: gymnasium.Env, **about: object) -> minari.MinariDataset:
    """`env` gives the spaces, and `about` has Minari's keywords, such as `author`."""
    with np.load(path) as file:
        steps = dict(file)
    lengths, episodes = steps["episode_lengths"], []
    for end, length in zip(lengths.cumsum(), lengths, strict=True):
        own = slice(end - length, end)
        last = steps["next_observations"][own][-1:]  # Minari keeps one more than there are steps
        episode = EpisodeBuffer(
            observations=np.concatenate([steps["observations"][own], last]),
            actions=steps["actions"][own],
            rewards=steps["rewards"][own],
            terminations=steps["terminations"][own],
            truncations=steps["truncations"][own],
        )
        episodes.append(episode)
    return minari.create_dataset_from_buffers(
        name,
        episodes,
        observation_space=env.observation_space,
        action_space=env.action_space,
        jpeg_encoding=False,  # which would change the pixels of an image
        **about,
    )
