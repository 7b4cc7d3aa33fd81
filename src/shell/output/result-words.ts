// Most lines of an output have none of these words, so the runners' patterns need not be matched against them.

export const FAILURE_WORDS =
  /fail|error|[✖×]|not ok|reformat|issues|problem|!!!|too many|aborted|threshold|offenses?|no test|Diff in|\.(?:go|py|rs):\d|\.md:\d| -\d+: /i
export const PASS_WORDS = /\d pass|^ok\b|^OK\b|result: ok|[Tt]ests? [Pp]assed/m
