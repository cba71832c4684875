
  # One job, since a certificate holds for the image that was built beside it.
  publish:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    concurrency: publish-${{ github.ref_name }}
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
%set_up
      - name: Verify every task
        run: |
          gradeproof verify %paths
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - name: Publish
        run: |
          gradeproof publish %paths --registry "$REGISTRY/${GITHUB_REPOSITORY,,}" --tag "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: lock
          path: gradeproof.lock
