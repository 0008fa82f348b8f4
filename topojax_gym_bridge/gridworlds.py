"""TopoGym's three classes of environment. `make` returns the one of its id's slice."""

from topojax import checks
from topojax.env import options
from topojax_gym_bridge.canonical.options import LayerOptions, read_layered
from topojax_gym_bridge.canonical.single import LayeredEnv
from topojax_gym_bridge.topogym.config import TopoGenConfig2D
from topojax_gym_bridge.topogym.registry import GENERIC_ID, SCENARIO_IDS, TOP_IDS
from topojax_gym_bridge.topogym.settings import GridSettings
from topojax_gym_bridge.topogym.single import GridEnv

__all__ = [
    "CANONICAL_SEED",
    "COMPLEX_BACKENDS",
    "HORIZON_SLACK",
    "REWARD_MODES",
    "TextureGrid2DEnv",
    "TopGrid2DEnv",
    "TopoEnvCore",
    "TopoGrid2DEnv",
]

CANONICAL_SEED = 0
COMPLEX_BACKENDS = ("cubical", "rips")
HORIZON_SLACK = 3.0  # the horizon, in shortest routes
REWARD_MODES = tuple(sorted(options.REWARD_MODES, key=lambda mode: mode != "none"))
TopoEnvCore = GridEnv


class TopoGrid2DEnv(LayeredEnv):
    """A gridworld of any configuration, as "TopoGym/Grid2D-v0" is.

    Args:
        config: the generator's fields, as a `TopoGenConfig2D` or a dict.
        **kwargs: as for `make`.
    """

    def __init__(
        self, config: TopoGenConfig2D | dict[str, object] | None = None, **kwargs: object
    ) -> None:
        LayeredEnv.__init__(self, *read_layered(GENERIC_ID, kwargs | {"config": config}))


class TopGrid2DEnv(TopoGrid2DEnv):
    """A gridworld of the Top slice.

    Args:
        topology: "plane", "cylinder", "mobius", "torus", "klein" or "rp2".
        **kwargs: as for `make`.
    """

    def __init__(self, topology: str, **kwargs: object) -> None:
        world_id = TOP_IDS[checks.choice("topology", topology, TOP_IDS)]
        LayeredEnv.__init__(self, *read_layered(world_id, kwargs))


class TextureGrid2DEnv(TopoGrid2DEnv):
    """A gridworld of the Texture slice.

    Args:
        scenario: such as "ice_ship" or "clown_chase".
        **kwargs: as for `make`.
    """

    def __init__(self, scenario: str, **kwargs: object) -> None:
        world_id = SCENARIO_IDS[checks.choice("scenario", scenario, SCENARIO_IDS)]
        LayeredEnv.__init__(self, *read_layered(world_id, kwargs))


def gridworld(settings: GridSettings, layer: LayerOptions | None) -> TopoGrid2DEnv:
    """The environment of any source, in the class of its slice."""
    kinds: dict[str, type[TopoGrid2DEnv]] = {"Top": TopGrid2DEnv, "Texture": TextureGrid2DEnv}
    env = object.__new__(kinds.get(settings.entry.slice if settings.entry else "", TopoGrid2DEnv))
    LayeredEnv.__init__(env, settings, layer)
    return env
