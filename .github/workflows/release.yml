name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  publish:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check the version, and name the packages
        run: |
          version="${GITHUB_REF_NAME#v}"
          if ! grep -qxF "version = \"$version\"" pyproject.toml ||
            ! grep -qxF "version: $version" deploy/chart/Chart.yaml; then
            echo "::error::pyproject.toml and Chart.yaml must both be of version $version."
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}

      - name: Publish the image
        uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true

      # Helm uses Docker's sign-in.
      - name: Publish the chart, with that image as its default
        run: |
          sed -i "s|^  repository: \"\"$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm template refloat deploy/chart > /dev/null
          helm package deploy/chart
          helm push "refloat-$VERSION.tgz" "$CHARTS"
