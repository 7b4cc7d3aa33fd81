// JavaScript and TypeScript.

import type { RunnerTableEntry } from './runner.ts'

export const javascriptRunners: RunnerTableEntry[] = [
  {
    tools: ['jest'],
    kind: 'test',
    failedSummary: [/(?:Test Suites|Tests): \d+ failed/],
    noTests: [/No tests found(?:, exiting with code| related to files changed)/, /Tests: 0 total/],
    failed: [/FAIL (?:\S+ )?\S+\.[cm]?[jt]sx?(?: \(.*)?$/, /No tests found, exiting with code 1/],
    passed: [
      /Test Suites: (?:\d+ skipped, )?\d+ passed.*\nTests: .*\nSnapshots: .*\nTime: .*(?:\nRan all test suites.*)?/,
    ],
  },
  {
    tools: ['vitest'],
    kind: 'test',
    failedSummary: [/(?:Test Files|Tests) \d+ failed/],
    noTests: [/No test files found, exiting with code/, /Tests no tests$/],
    failed: [
      /Errors \d+ errors?$/,
      /❯ .* \(\d+ tests? \| \d+ failed/,
      /FAIL (?:\S+ )?\S+\.[cm]?[jt]sx? [>[]/,
      /⎯+ (?:Failed (?:Tests|Suites) \d+|Unhandled Errors|Startup Error) ⎯/,
      /No test files found, exiting with code 1/,
    ],
    passed: [/Test Files \d+ passed.*\nTests .*\n(?:Type Errors no errors\n)?Start at .*\nDuration .*/],
  },
  {
    tools: ['mocha'],
    kind: 'test',
    failedSummary: [/\d+ failing$/],
    noTests: [/0 passing \(/],
    passed: [/\d+ passing \(\d+m?s?\)(?:\n\d+ pending)?/],
    // Failures are listed after the summary, so truncation may remove the failure count.
    hasMultipleSummaries: true,
  },
  {
    tools: ['node'],
    kind: 'test',
    failedSummary: [/[ℹ#] (?:fail|cancelled) [1-9]/],
    noTests: [/[ℹ#] tests 0$/],
    failed: [/✖ .* \([\d.]+ms\)$/],
    passed: [/[ℹ#] fail 0\n. cancelled 0\n. skipped \d+\n. todo \d+\n. duration_ms .*/],
  },
  {
    tools: ['ava'],
    kind: 'test',
    failedSummary: [/\d+ (?:tests? failed|uncaught exceptions?|unhandled rejections?)$/],
    passed: [/─\n\d+ tests? passed(?:\n\d+ tests? (?:skipped|todo))*/],
  },
  {
    tools: ['playwright test'],
    kind: 'test',
    failedSummary: [/\d+ (?:failed|interrupted)$/],
    failed: [/Error: No tests found/],
    // The pass count is printed last even if other tests failed, so the preceding line must be a progress line.
    passed: [/(?:✓ \d|ok \d|- \d|\[\d+\/\d+\]|Running \d+ tests? using|[·°]+$).*\n(?:\d+ skipped\n)?\d+ passed \(.*\)/],
  },
  {
    tools: ['bun test'],
    kind: 'test',
    failedSummary: [/[1-9]\d* fail$/],
    noTests: [/Ran 0 tests across /, /No tests found!/, /The following filters did not match any test files/],
    failed: [
      /\(fail\) .* \[[\d.]+m?s\]$/,
      /0 fail\n\d+ errors?$/,
      /The following filters did not match any test files/,
    ],
    passed: [/0 fail\n(?:(?:\d+ expect\(\) calls|\d+ snapshots|snapshots:).*\n)*Ran \d+ tests? across .*/],
  },
  {
    tools: ['deno test'],
    kind: 'test',
    failedSummary: [/FAILED \| \d+ passed/],
    noTests: [/ok \| 0 passed \| 0 failed (?:\(|\| \d+ filtered)/],
    failed: [/error: (?:Test|Type checking) failed/],
    passed: [/ok \| \d+ passed.* \| 0 failed.*/],
  },
  {
    tools: ['deno lint'],
    impliedKind: 'lint',
    failed: [/Found \d+ problems?/],
    passed: [/Checked \d+ files?$/],
    requiresFullOutput: true,
    isFailureFinal: true,
  },
  { tools: ['deno check'], kind: 'typecheck', failed: [/error: Type checking failed/, /TS\d+ \[ERROR\]/] },
  {
    tools: ['eslint', 'eslint_d'],
    kind: 'lint',
    failed: [
      /✖ \d+ problems? \([1-9]/,
      /\d+:\d+ error /,
      /ESLint found too many warnings/,
      /Oops! Something went wrong/,
    ],
    passed: [/✖ \d+ problems? \(0 errors, .*(?:\n0 errors and .* potentially fixable.*)?/],
  },
  {
    tools: ['biome check', 'biome lint', 'biome format'],
    kind: 'lint',
    failed: [/Found \d+ errors?\.$/, /[×✖] Some (?:errors|warnings) were emitted/],
    passed: [/Checked \d+ files? in \S+ (?:No fixes applied|Fixed \d+ files?)\.(?:\nFound \d+ (?:warning|info)s?\.)*/],
  },
  {
    tools: ['prettier'],
    kind: 'lint',
    failed: [/\[warn\] Code style issues found/, /Error occurred when checking code style/],
    passed: [/All matched files use Prettier code style!/],
  },
  {
    tools: ['markdownlint', 'markdownlint-cli2'],
    kind: 'lint',
    failed: [/\S+:\d+ (?:error )?MD\d{3}\//],
    passed: [/Summary: 0 (?:error\(s\)|issues in 0 files)$/],
  },
  {
    tools: ['oxlint'],
    kind: 'lint',
    failed: [/Found \d+ warnings? and [1-9]\d* errors?\./, /\S+:\d+:\d+: error [\w-]+\(/],
    passed: [/Found \d+ warnings? and 0 errors\.\nFinished in .*/],
  },
  { tools: ['oxfmt'], kind: 'lint', failed: [/Format issues found in /] },
  { tools: ['svelte-check'], kind: 'typecheck', failed: [/svelte-check found [1-9]/] },
  {
    tools: ['tsc', 'tsgo', 'vue-tsc'],
    kind: 'typecheck',
    failed: [
      /(?:.*(?:\(\d+,\d+\):|:\d+:\d+ -) )?error TS\d+(?:: |$)/,
      /Found \d+ errors? in (?:\d+ files\.|the same file|\S+:\d+)/,
    ],
  },
  {
    tools: ['vite build'],
    kind: 'build',
    failed: [/error during build:/, /[✗x] Build failed in/],
    passed: [/✓ built in [\d.]+.*/],
  },
  {
    tools: ['webpack'],
    kind: 'build',
    failed: [/webpack \S+ compiled with \d+ errors?/],
    passed: [/webpack \S+ compiled (?:successfully|with \d+ warnings?) in .*/],
    // One run may build several configurations.
    requiresFullOutput: true,
  },
  {
    tools: ['next build'],
    kind: 'build',
    failed: [/Failed to compile\.$/, /> Build (?:error occurred|failed because)/, /Error: Turbopack build failed/],
  },

  // pnpm running a script in each package.
  { kind: 'any', failed: [/\S+ [\w:-]+: Failed$/], passed: [/\S+ [\w:-]+: Done$/], hasMultipleSummaries: true },
  // npm continues with the next workspace after a failure.
  { kind: 'any', failed: [/npm (?:error|ERR!) (?:Lifecycle script .* failed|code ELIFECYCLE)/], isFailureFinal: true },
  {
    kind: 'any',
    failed: [
      /\[?ELIFECYCLE\]? .*failed/,
      /\[?ERR_PNPM_RECURSIVE_(?:RUN_FIRST_FAIL|FAIL|EXEC_FIRST_FAIL\]? Command failed)\b/,
      /error Command failed with exit code/,
      /error: (?:script )?"[^"]*" exited with code/,
      /ERROR run failed: command |Failed: \S+#\S+$/,
      /NX Running targets? .* failed$/,
    ],
    passed: [/Tasks: ([1-9]\d*) successful, \1 total\nCached: .*\nTime: .*/],
  },
]
