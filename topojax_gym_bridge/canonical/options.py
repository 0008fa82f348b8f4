"""The options of the layer, checked before anything is built."""

import dataclasses
from collections.abc import Mapping

from topojax import checks
from topojax.env.options import ACTION_MODES, LAYER_NAMES, LAYER_VALUES, OBS_MODES, Options
from topojax_gym_bridge.canonical.instructions import phrasing_number, phrasing_tag
from topojax_gym_bridge.canonical.spec import DEFAULT_IMAGE_SIZE, EXTRA_CATEGORIES
from topojax_gym_bridge.topogym.settings import GridSettings, read_settings

_LARGEST_IMAGE = 2048


@dataclasses.dataclass(frozen=True, kw_only=True)
class LayerOptions:
    """The settings of the image-and-language layer. An environment has them as its `layer`.

    Args:
        actions: "native" for the environment's own, "words" or "waypoint".
        obs: "canonical", or "native" for the environment's own.
        n_goals: from 1 to 5. Each episode is played for one of them.
        stop_to_succeed: the agent wins by saying "stop" at the goal, and not by arriving.
        image_size: the side of the images, in pixels.
        topdown: add a map of what has been seen.
        phrasing: of the instruction: "canonical", "paraphrase:k" or k from 0 to 4, or "random".
    """

    actions: str = "native"
    obs: str = "canonical"
    n_goals: int = 1
    stop_to_succeed: bool = False
    image_size: int = DEFAULT_IMAGE_SIZE
    topdown: bool = False
    phrasing: str | int = "canonical"

    def __post_init__(self) -> None:
        draws = isinstance(self.phrasing, str) and self.phrasing == "random"
        vars(self).update(
            actions=checks.choice("actions", self.actions, ("native", *LAYER_VALUES["actions"])),
            obs=checks.choice("obs", self.obs, ("canonical", "native")),
            n_goals=checks.integer("n_goals", self.n_goals, 1, 1 + len(EXTRA_CATEGORIES)),
            stop_to_succeed=checks.flag("stop_to_succeed", self.stop_to_succeed),
            image_size=checks.integer("image_size", self.image_size, 1, _LARGEST_IMAGE),
            topdown=checks.flag("topdown", self.topdown),
            phrasing="random" if draws else phrasing_tag(phrasing_number(self.phrasing)),
        )


def read_layered(
    source: object, given: Mapping[str, object]
) -> tuple[GridSettings, LayerOptions | None]:
    """The settings of a gridworld and of its layer, if it has one, from the keywords of `make`."""
    rest = {name: value for name, value in given.items() if name not in LAYER_NAMES}
    own = {name: given[name] for name in LAYER_NAMES if name in given}
    layer = LayerOptions(**own)  # type: ignore[arg-type]
    actions, obs_mode = rest.get("actions", "egocentric"), rest.get("obs_mode")
    actions = checks.choice("actions", actions, (*ACTION_MODES, *LAYER_VALUES["actions"]))
    if obs_mode is not None:
        obs_mode = checks.choice("obs_mode", obs_mode, (*OBS_MODES, *LAYER_VALUES["obs_mode"]))

    if actions in ACTION_MODES and obs_mode != "canonical":
        if changed := [name for name in own if getattr(layer, name) != getattr(LayerOptions, name)]:
            raise ValueError(
                f"{changed[0]} is an option of the image-and-language layer; turn that on with "
                "obs_mode='canonical', actions='words' or actions='waypoint'"
            )
        return read_settings(source, rest), None
    if actions not in ACTION_MODES:
        layer, rest["actions"] = dataclasses.replace(layer, actions=actions), "egocentric"
    if obs_mode in (None, "canonical"):
        rest["obs_mode"] = "local"
    else:
        layer = dataclasses.replace(layer, obs="native")
    settings = read_settings(source, rest)
    require_fit(layer, settings.options)
    return settings, layer


def require_fit(layer: LayerOptions, options: Options) -> None:
    """Raise unless a gridworld with these options can carry the layer."""
    side, canonical, several = (
        2 * options.view_radius + 1,
        layer.obs == "canonical",
        layer.n_goals > 1,
    )
    if options.obs_mode == "global":
        raise ValueError(
            "the image-and-language layer needs a partial view, and obs_mode='global' shows the "
            "whole world; choose another obs_mode"
        )
    if layer.actions != "native" and options.actions != "egocentric":
        raise ValueError(f"actions={layer.actions!r} needs an egocentric agent, not a four-way one")
    if layer.stop_to_succeed and layer.actions != "words":
        raise ValueError("stop_to_succeed=True needs actions='words', which has the word 'stop'")
    if layer.stop_to_succeed and options.reward_mode in ("none", "coverage"):
        raise ValueError(
            "stop_to_succeed=True needs a reward_mode that pays for the goal: 'sparse', 'goal' or "
            f"'deceptive', not {options.reward_mode!r}"
        )
    if several and not canonical:
        raise ValueError("n_goals above 1 needs canonical observations, which alone show them")
    if several and not options.goal:
        raise ValueError("n_goals above 1 needs goal=True")
    if several and options.privileged:
        raise ValueError(
            "privileged=True knows routes to the world's own goal only; with n_goals above 1, read "
            "info['privileged']"
        )
    if canonical and options.observation_fn is not None:
        raise ValueError("canonical observations replace those of observation_fn; use only one")
    if canonical and layer.image_size < side:
        raise ValueError(
            f"image_size={layer.image_size} is too small for a view of {side} cells; give at least "
            f"{side}"
        )
