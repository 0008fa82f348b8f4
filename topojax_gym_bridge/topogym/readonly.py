"""Values that steer TopoGym's environments but only describe ours, and so refuse a change."""

from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def refuse_change(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "this only describes the environment, and is read-only; change a .copy() of it. To edit "
        "the world, pass layout=dataclasses.replace(env.unwrapped.world, ...) to make. To forget "
        "visits, make a new environment, or use get_state and set_state"
    )


class ReadOnlyDict(dict[Key, Value]):
    """A dict whose copies are plain."""

    __setitem__ = __delitem__ = __ior__ = refuse_change
    clear = pop = popitem = setdefault = update = refuse_change

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return dict, (dict(self),)


class ReadOnlyList(list[Value]):
    """A list whose copies are plain."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_change

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return list, (list(self),)


class Constant(Generic[Value]):
    """A class's constant, which no instance can shadow."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, env: object, owner: type) -> Value:
        return self.value

    def __set__(self, env: object, value: object) -> NoReturn:
        raise AttributeError(f"{self.name} is fixed: it is compiled into the rules")


if TYPE_CHECKING:
    fixed = property
else:

    class fixed(property):
        """A property that follows from the arguments of `make`."""

        def __set__(self, env: object, value: object) -> NoReturn:
            raise AttributeError(
                f"{self.fget.__name__} is fixed when the environment is made; make another with "
                "the value that you want"
            )
