"""Takes a fix back to Git: repositories, the patch, and the pull request."""
