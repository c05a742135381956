name: plan
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
# An older run must not overwrite a newer one's comment.
concurrency:
  group: plan-${{ github.event.number }}
  cancel-in-progress: true
permissions:
  contents: read
  id-token: write
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        name: [dev, prod]
    steps:
      - uses: actions/checkout@v4
      - uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.IDENTITY_PROVIDER }}
          service_account: ${{ vars.READER }}
      - uses: YOUR-ORG/drover@main
        with:
          command: plan
          name: ${{ matrix.name }}
          fleets: fleets/${{ matrix.name }}.yaml
          reviewed: true
          args: >-
            ${{ contains(github.event.pull_request.labels.*.name, 'allow-loss') && '--allow-loss' || '' }}
            ${{ contains(github.event.pull_request.labels.*.name, 'prune') && '--prune' || '' }}
            ${{ contains(github.event.pull_request.labels.*.name, 'upgrade-images') && '--upgrade-images' || '' }}
