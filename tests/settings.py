from refloat.settings import *  # noqa: F403
