from typing import Literal

from recovery.steps.base import ObjectStep


class CleanUpHook(ObjectStep):
    operation: Literal["clean_up_hook"] = "clean_up_hook"
    # Of an object that the failed attempt created. Empty for one that this plan creates.
    uid: str = ""

    @property
    def description(self) -> str:
        return f"Delete the hook {self.identity}, as its policy says"
