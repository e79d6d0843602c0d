"""Made-up texts in place of secrets, for a chart whose templates may not see them. Pure.

Each render gets others, so what depends on a secret looks generated, and keeps its stored value.
"""

import base64
import secrets
from collections.abc import Iterable

from releases.kube.fields import Path, mapping_at, value_at, with_value
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import decoded, is_secret


class StandIns:
    def __init__(self) -> None:
        self._made_up: dict[str, str] = {}

    @property
    def real(self) -> dict[str, str]:
        """By their stand-ins."""
        return {made_up: real for real, made_up in self._made_up.items()}

    def in_values(self, values: Json, paths: Iterable[Path]) -> Json:
        for path in paths:
            values = with_value(values, path, self._for(str(value_at(values, path))))
        return values

    def in_object(self, found: Json) -> Json:
        masked = mask_object(found)
        if not is_secret(found):
            return masked
        data = {key: self._for(decoded(it)) for key, it in mapping_at(found, "data").items()}
        return masked | {
            "data": {k: base64.b64encode(v.encode()).decode() for k, v in data.items()}
        }

    def _for(self, real: str) -> str:
        return self._made_up.setdefault(real, f"x{secrets.token_hex(12)}")
