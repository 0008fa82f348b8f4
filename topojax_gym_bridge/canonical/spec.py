"""The names that the layer shares with TopoGym's: keys of observations, words and categories."""

CANONICAL_SPEC_VERSION = "1.4.0"

HEAD, TOPDOWN = "observation.images.head", "observation.images.topdown"
INSTRUCTION, STATE = "observation.language.instruction", "observation.state"
TEXT, STRUCTURED = "observation.text", "observation.structured"

DEFAULT_IMAGE_SIZE = 256
MAX_INSTRUCTION_LENGTH, MAX_TEXT_LENGTH, MAX_STRUCTURED_LENGTH = 512, 4096, 16384
TEXT_CHARSET = frozenset(map(chr, range(32, 127))) | {"\n"}

WORDS = ("turn_left", "turn_right", "move_forward", "stop")
EXTRA_CATEGORIES = ("key", "flag", "lamp", "bell")  # of the goals after the world's own
GOAL_CATEGORIES = ("treasure", "person", *EXTRA_CATEGORIES)
GOAL_RADIUS = 1  # in cells: a stop this near to a goal is at the goal
