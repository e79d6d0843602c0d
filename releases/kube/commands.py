"""Commands for a person to paste. Names come from records, so every word is quoted for a shell."""

import shlex


def kubectl(namespace: str, *words: str) -> str:
    return command("kubectl", *(["-n", namespace] if namespace else []), *words)


def command(*words: str) -> str:
    return f"`{shlex.join(' '.join(word.replace('`', '').split()) for word in words)}`"
