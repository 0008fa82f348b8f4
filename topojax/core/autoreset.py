"""Auto-reset for an environment that has none of its own."""

import dataclasses

from topojax.core.endings import auto_reset
from topojax.core.environment import Environment, option_names
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Key, ParamsT, StateT
from topojax.core.validation import as_environment
from topojax.core.wrapper import Wrapper


@dataclasses.dataclass(frozen=True)
class AutoReset(Wrapper[StateT, ParamsT]):
    """`env`, with the next episode begun in the step that ends one.

    `ts.obs` is then the new episode's first observation, and `ts.final_obs` the old one's last.
    It changes nothing in an environment that already resets.

    Attributes:
        env: any environment.
    """

    @property
    def autoreset(self) -> bool:
        return True

    def step(
        self, key: Key, state: StateT, action: Action, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        state, ts = self.env.step(key, state, action, params)
        return (state, ts) if self.env.autoreset else auto_reset(self.env, key, state, ts, params)

    def with_options(self, **options: object) -> Environment:
        if options.pop("autoreset", True):
            return super().with_options(**options)
        return self.env.with_options(autoreset=False, **options)


def with_autoreset(env: object, user: str) -> Environment:
    """`env` for a `user` that needs episodes to follow each other.

    One that was made with `autoreset=False` is refused, since that asks for the opposite.
    """
    checked = as_environment(env)
    if checked.autoreset:
        return checked
    if "autoreset" in option_names(checked):
        raise ValueError(
            f"{user} needs episodes to restart; make the environment with autoreset=True, or wrap "
            "it in AutoReset"
        )
    return AutoReset(checked)
