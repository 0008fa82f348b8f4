"""A reply is read forgivingly, and an answer is never given by accident."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topojax.language.replies import MAX_REPLY, NO_ACTION, ReplyReader

MOVES = "left", "right", "forward", "marker"
SURFACES = "square", "cylinder", "mobius", "torus", "klein", "rp2"
COUNTS = tuple(map(str, range(13)))


def read(reply, answers=SURFACES):
    action = ReplyReader(MOVES, answers).read(reply)
    return None if action == NO_ACTION else (*MOVES, *answers)[action]


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("forward", "forward"),
        ("  **FORWARD!**\r\n", "forward"),
        ("move_forward", "forward"),
        ("Turn-Left.", "left"),
        ("There is a wall on my left and on my right, so I go forward.", "forward"),
        ("Action: left, because forward is blocked", "left"),
        ("**Action**: `turn right`\nThen I can go forward.", "right"),
        ("My next action: the left is blocked, so I go forward", "forward"),
        ("Action: left\nNo, wait.\nAction: right", "right"),
        ('{"thought": "not left", "action": "forward", "then": "right"}', "forward"),
        (r"Not left. \boxed{\text{forward}} is right", "forward"),
        ("<action>marker</action> all right", "marker"),
        ("<think>left or right?</think>I will put down my marker", "marker"),
        ("Action: answer Klein bottle", "klein"),
        ("Action: torus", "torus"),
        ("I went left twice. The answer is a Möbius strip.", "mobius"),
        ("Final answer: RP².", "rp2"),
        ("ANSWER: the real projective plane", "rp2"),
        ("<answer>torus</answer>", "torus"),
        (r"So it is \boxed{\text{cylinder}}.", "cylinder"),
        ("I came back on the left.\nTorus.", "torus"),
        ("Answer: forward", "forward"),
        ("forward, to see whether it is a torus", "forward"),
        ("It may be a torus or a Klein bottle", None),
        ("I will answer torus or klein later", None),
        ("<think>go left</think>", None),
        ("A wall is on the left. Action: jump", None),
        ("leftovers of a copyright", None),
        ("Answer: torus\n\nI walked forward and found my marker.", "torus"),
        ("The answer is torus. I walked forward and found my marker.", "torus"),
        ("The answer is torus. Or is it? I will go forward.", "forward"),
        ('{"answer": "torus", "confidence": "right"}', "torus"),
        (r"Answer: $\mathbb{RP}^2$", "rp2"),
        ("Action: forward\nAnswer: not yet", "forward"),
        ("Action: I will go forward, since left is blocked", "forward"),
        ("### Action\nforward\n### Why\nleft is wall", "forward"),
        ("Last action: forward. It failed, so I turn left", "left"),
        ("Action: left is blocked, so right", "right"),
        ("Action: the square ahead is blocked, so left", "left"),
        ("Forward leads to a wall, so turn left.", "left"),
        ("<think>I should go left or maybe the answer is torus", None),
        ("Possible surfaces:\n- torus\n- klein", None),
        ("Sorry, I can't help with that right now.", None),
        ("", None),
    ],
)
def test_a_reply_names_its_action(reply, action):
    assert read(reply) == action


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("answer 1", "1"),
        ("answer 12", "12"),
        ("Answer: three obstacles", "3"),
        ("0", "0"),
        (r"\boxed{4}", "4"),
        ("forward 3", "forward"),
        ("I see 2 walls", None),
        ("Answer: no obstacles", "0"),
        ("Answer: 1 + 2 = 3", None),
        ("Answer:\n1. top\n2. bottom", None),
        ("answer 13", None),
        ("answer -1", None),
        ("answer 2.5", None),
    ],
)
def test_a_count_is_an_answer_only_where_it_is_given_as_one(reply, action):
    assert read(reply, COUNTS) == action


def test_only_the_end_of_a_huge_reply_counts():
    assert read("hm " * MAX_REPLY + "left") == "left"
    assert read("left" + " hm" * MAX_REPLY) is None


@given(
    st.text().filter(lambda text: "<think>" not in text.lower()),
    st.sampled_from([*MOVES, *(f"answer {name}" for name in SURFACES)]),
)
def test_no_reasoning_hides_a_labelled_action(reasoning, action):
    assert read(f"{reasoning}\nAction: {action}") == action.removeprefix("answer ")
