"""A bounded store that threads may share without a lock."""

from collections.abc import Hashable


class Recent[Value](dict[Hashable, Value]):
    def __init__(self, most: int) -> None:
        self._most = most

    def add(self, key: Hashable, value: Value) -> Value:
        """The key's value, which is this one unless another thread was quicker."""
        for oldest in list(self)[: -self._most]:
            self.pop(oldest, None)
        return self.setdefault(key, value)
