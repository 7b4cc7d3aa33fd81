// Ruby, PHP, shell, and language-independent tools.

import type { RunnerTableEntry } from './runner.ts'

export const scriptingRunners: RunnerTableEntry[] = [
  {
    tools: ['rspec'],
    kind: 'test',
    failedSummary: [/\d+ examples?, (?:[1-9]\d* failures?|.*errors? occurred outside)/],
    noTests: [/0 examples, 0 failures/],
    failed: [/rspec \S+_spec\.rb(?::\d+|\[[\d:,]+\]'?)? # /],
    passed: [/[1-9]\d* examples?, 0 failures(?:, \d+ pending)?$(?:\nRandomized with seed \d+)?/],
  },
  {
    tools: ['rails test'],
    kind: 'test',
    failedSummary: [/\d+ (?:runs|tests), \d+ assertions, (?:[1-9]\d* failures|0 failures, [1-9])/],
    noTests: [/0 (?:runs|tests), 0 assertions/],
    passed: [/[1-9]\d* (?:runs|tests), \d+ assertions, 0 failures, 0 errors.*/],
  },
  {
    tools: ['rubocop'],
    kind: 'lint',
    // Offenses that were corrected do not fail the run.
    failed: [/\d+ files? inspected, \d+ offenses? detected(?:, \d+ offenses? (?:auto-?)correctable)?$/],
    passed: [/\d+ files? inspected, no offenses detected/],
  },

  {
    tools: ['phpunit', 'simple-phpunit', 'paratest'],
    kind: 'test',
    failedSummary: [/Tests: \d+, Assertions: \d+, (?:Errors|Failures): /],
    noTests: [/No tests executed!/],
    failed: [/(?:FAILURES|ERRORS)!$/],
    passed: [/OK \(\d+ tests?, \d+ assertions?\)/],
  },
  {
    tools: ['pest', 'artisan test', 'sail test'],
    impliedKind: 'test',
    failedSummary: [/Tests: (?:\d+ \w+, )*\d+ failed/],
    noTests: [/INFO No tests found/],
    failed: [/FAILURES!$/],
    passed: [/Tests: (?:\d+ (?:skipped|todos?), )*\d+ passed \(\d+ assertions\)\nDuration: .*/, /OK \(\d+ tests?, .*/],
  },
  { tools: ['phpcs'], kind: 'lint', failed: [/FOUND [1-9]\d* ERRORS? /, /\d+ \| ERROR \| /] },
  { tools: ['phpstan'], kind: 'typecheck', failed: [/\[ERROR\] Found \d+ errors?/], passed: [/\[OK\] No errors/] },
  {
    tools: ['php'],
    impliedKind: 'lint',
    failed: [/Errors parsing \S/],
    passed: [/No syntax errors detected in .*/],
    requiresFullOutput: true,
  },

  // Pester's exit status does not show its result, so `Invoke-Pester` is not in the tool tables.
  {
    kind: 'test',
    failedSummary: [/Tests Passed: \d+, Failed: [1-9]/],
    noTests: [/Tests Passed: 0, Failed: 0, Skipped: 0/],
    passed: [/Tests Passed: [1-9]\d*, Failed: 0, .*/],
  },
  // A project's own test script.
  { kind: 'test', failed: [/[1-9]\d* (?:check|test|assertion)(?:s|\(s\))? (?:FAILED|failed)\.?$/] },
  // The Test Anything Protocol, as bats and tape print it.
  { tools: ['bats'], kind: 'test', noTests: [/1\.\.0$/], failed: [/not ok \d+(?!.*# (?:TODO|SKIP))\b/] },
  {
    kind: 'any',
    failed: [
      /(?:rake|rails) aborted!/,
      /Script .* handling the \S+ event returned with error code/,
      /error: [Rr]ecipe `.*` failed/,
      /task: Failed to run task /,
      /(?:mise )?ERROR task failed/,
    ],
  },
  // Insufficient coverage or an interrupt is reported before a summary in which every test passed.
  {
    tools: ['jest', 'vitest', 'pytest'],
    kind: 'test',
    failed: [
      /(?:Jest|ERROR): .*(?:does not meet .{0,200}threshold|threshold for \S+ (?:\S+ )?not met)/,
      /FAIL Required test coverage/,
      /!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit\b.*) !+$/,
      /\S+:\d+: KeyboardInterrupt$/,
      /\(to show a full traceback on KeyboardInterrupt /,
    ],
    isFailureFinal: true,
  },
]
