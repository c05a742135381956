name: apply
on:
  push:
    branches: [main]
permissions:
  actions: read
  contents: read
  id-token: write
  pull-requests: read
jobs:
  dev:
    runs-on: ubuntu-latest
    environment: dev
    steps:
      - uses: actions/checkout@v4
      - uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.IDENTITY_PROVIDER }}
          service_account: ${{ vars.WRITER }}
      - uses: YOUR-ORG/drover@main
        with:
          command: apply
          name: dev
          reviewed: true
          args: --lock-timeout 1h
  prod:
    needs: dev
    runs-on: ubuntu-latest
    environment: prod
    steps:
      - uses: actions/checkout@v4
      - uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.IDENTITY_PROVIDER }}
          service_account: ${{ vars.WRITER }}
      - uses: YOUR-ORG/drover@main
        with:
          command: apply
          name: prod
          reviewed: true
          args: --lock-timeout 1h
