# Plans each change, and fails on a blocking risk. See docs/ci.md.
# It has no rules, so it joins the pipelines that the project has. A rule for merge requests would start a pipeline
# with this job alone, which GitLab would then check in place of the branch's.
wavegate-plan:
  stage: test
  needs: []
  image:
    name: $WAVEGATE_IMAGE
    entrypoint: [""]
  variables:
    GIT_DEPTH: "0"
  script:
    - |
      # The runner clones as root, and the image's user is another.
      git config --global --add safe.directory "$CI_PROJECT_DIR"
      # Only a merged results pipeline has the first.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      if [ -z "$base" ]; then
        if [ -z "$CI_COMMIT_BRANCH" ] || [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then
          rm -rf wavegate-plan.md
          echo "This is no change to plan." | tee wavegate-plan.md
          exit 0
        fi
        base=origin/${WAVEGATE_PLAN_BRANCH:-$CI_DEFAULT_BRANCH}
        git fetch --quiet origin "+refs/heads/${base#origin/}:refs/remotes/$base" || true
      fi
      plan() {
        wavegate plan --format "$1" "--base=$base" ${WAVEGATE_PLAN_ENV:+"--env=$WAVEGATE_PLAN_ENV"} \
          ${WAVEGATE_PLAN_APP:+"--app=$WAVEGATE_PLAN_APP"} -- ${WAVEGATE_PLAN_PATH:+"$WAVEGATE_PLAN_PATH"}
      }
      # A merge request could have put a link there.
      rm -rf wavegate-plan.md
      plan markdown >wavegate-plan.md || [ -s wavegate-plan.md ]
      plan text
  artifacts:
    when: always
    expose_as: wavegate plan
    paths: [wavegate-plan.md]
