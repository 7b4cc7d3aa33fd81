// Rust, Go, the JVM, .NET, C, Dart and Elixir.

import type { RunnerTableEntry } from './runner.ts'

const RUST_ERRORS = [
  /error: could not compile /,
  /error\[E\d+\]: /,
  /error: (?:package ID specification .* did not match|no library targets found|no \w+ target named)/,
  /error: (?:could not find `Cargo\.toml`|failed to (?:get|load|parse|select|download|remove) )/,
  /error: (?:aborting due to|failed to run custom build command|.* (?:unclosed|closing) delimiter)/,
  /error occurred in cc-rs: /,
  /warning: build failed, waiting for other jobs/,
]
const MSBUILD_ERRORS = [/Build FAILED\./, /Build failed with \d+ error/, /.*: error (?!TS)(?:[A-Z][A-Za-z]+\d+)?: /]

export const compiledLanguageRunners: RunnerTableEntry[] = [
  {
    tools: ['cargo test'],
    kind: 'test',
    failedSummary: [/test result: FAILED/, /error: (?:(?:doc)?test failed|\d+ targets? failed)/],
    noTests: [/running 0 tests$/],
    failed: [/test \S.* \.\.\. FAILED$/, ...RUST_ERRORS],
    passed: [/test result: ok\..*(?:\nall doctests ran in .*)?/],
    hasMultipleSummaries: true,
  },
  {
    tools: ['cargo nextest'],
    kind: 'test',
    failedSummary: [/error: test run failed/, /Summary \[ ?[\d.]+s\] \S+ tests? run: .*\d (?:failed|timed out)/],
    noTests: [/Summary \[ ?[\d.]+s\] 0 tests run/],
    failed: [...RUST_ERRORS],
    passed: [/Summary \[ ?[\d.]+s\] (\d+) tests? run: \1 passed.*/],
  },
  {
    tools: ['cargo build', 'cargo check', 'cargo clippy', 'rustc'],
    kind: 'build',
    failed: [...RUST_ERRORS, /error: .*\n--> \S+\.rs:\d/],
    passed: [/Finished .* target\(s\) in .*/],
  },
  { tools: ['cargo fmt', 'rustfmt'], kind: 'lint', failed: [/Diff in \S+\.rs/] },

  {
    tools: ['go test'],
    kind: 'test',
    failedSummary: [/FAIL \S+ (?:[\d.]+s|\[(?:build|setup) failed\])$/],
    noTests: [/\? \S+ \[no test files\]/, /ok \S+ .*\[no tests to run\]/],
    failed: [/--- FAIL: /, /\[FAIL\] Test\w/, /FAIL$/],
    // If any package fails, the last line is FAIL.
    passed: [/ok \S+ (?:[\d.]+s|\(cached\)).*(?:\n(?:ok \S+ |\? \S+ \[no test files\]|\S+ coverage: ).*)*/],
    hasMultipleSummaries: true,
  },
  {
    tools: ['go build', 'go test', 'go vet', 'staticcheck', 'golangci-lint'],
    failed: [/(?:\d+\. )?\S+\.go:\d+:\d+: /],
  },
  { tools: ['go vet'], impliedKind: 'lint', failed: [/vet(?:\.exe)?: \S+\.go:\d+:\d+: /] },
  {
    tools: ['golangci-lint'],
    kind: 'lint',
    failed: [/[1-9]\d* issues:$/, /\S+\.go:\d+:\d+: .* \(\w+\)$/],
    passed: [/0 issues\.$/],
  },

  {
    tools: ['mvn'],
    kind: 'any',
    failedSummary: [/\[ERROR\] Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$/],
    noTests: [/\[INFO\] (?:No tests to run|Tests are skipped)\./, /(?:\[\w+\] )?Tests run: 0, /],
    failed: [/\[INFO\] BUILD FAILURE/, /\[ERROR\] (?:Failed to execute goal|\[Help 1\])/],
    passed: [/\[INFO\] BUILD SUCCESS(?:\n\[INFO\] (?:-+|Total time: .*|Finished at: .*))*/],
  },
  {
    tools: ['gradle', 'ant'],
    kind: 'any',
    failedSummary: [/\d+ tests? completed, \d+ failed/],
    noTests: [/> Task \S*:test (?:NO-SOURCE|SKIPPED)$/],
    failed: [
      /BUILD FAILED\b/,
      /FAILURE: Build (?:failed|completed with)/,
      /> Task \S+ FAILED$/,
      /\S+\.java:\d+: error: /,
    ],
    passed: [/BUILD SUCCESSFUL.*(?:\n(?:\d+ actionable tasks?:|Total time:|Consider enabling|Configuration cache).*)*/],
  },
  {
    tools: ['sbt'],
    noTests: [/\[info\] No tests (?:to run|were executed)/],
    failed: [/\[error\] (?:Total time|\(.*\) |Failed tests:)/],
    passed: [/\[success\] Total time.*/],
  },
  { tools: ['javac', 'kotlinc'], failed: [/\S+\.(?:java|kt):\d+(?::\d+)?: error: /, /\d+ errors?$/] },

  {
    tools: ['dotnet build', 'dotnet publish', 'dotnet pack', 'dotnet msbuild', 'msbuild'],
    kind: 'build',
    failed: [...MSBUILD_ERRORS, /[1-9]\d* Error\(s\)$/],
    passed: [/0 Error\(s\)\nTime Elapsed .*/, /Build succeeded (?:with \d+ warning\(s\) )?in [\d.]+s/],
  },
  {
    tools: ['dotnet test', 'dotnet vstest'],
    kind: 'test',
    failedSummary: [
      /Failed! - Failed: \d+/,
      /Test Run (?:Failed|Aborted)\./,
      /Test summary: total: \d+, failed: [1-9]/,
    ],
    noTests: [/No test (?:is available in|matches the given testcase filter) /, /Test summary: total: 0,/],
    failed: [/The active test run was aborted\./, ...MSBUILD_ERRORS],
    passed: [/Passed! - Failed: 0, .*/, /Test Run Successful\.\nTotal tests: \d+\n(?:\w+: \d+\n)+Total time: .*/],
    // Each test project prints its own summary, and there is no overall summary.
    hasMultipleSummaries: true,
    requiresFullOutput: true,
    isFailureFinal: true,
  },

  { tools: ['lake build'], failed: [/error: (?:build failed|\S+\.lean:\d+:\d+: )/] },
  { tools: ['xcodebuild'], failed: [/\*\* (?:BUILD|TEST) FAILED \*\*/, /.*\b(?:clang|ld): error: /] },
  { tools: ['dart test', 'flutter test'], impliedKind: 'test', failed: [/\d+:\d\d \+\d+ (?:~\d+ )?-\d+: /] },
  { tools: ['dart analyze', 'flutter analyze'], impliedKind: 'lint', failed: [/error [•-] .*\.dart:\d+:\d+ /] },
  {
    tools: ['mix test', 'mix compile'],
    impliedKind: 'test',
    failedSummary: [/(?:\d+ \w+, )+[1-9]\d* failures?\b/],
    noTests: [/There are no tests to run/, /0 tests, 0 failures/],
    failed: [/Failed: \d+ (?:doc)?tests?\b/, /== Compilation error in file /, /\*\* \(CompileError\) /],
  },

  {
    tools: ['gcc', 'g++', 'cc', 'c++', 'clang', 'clang++', 'swift build'],
    kind: 'build',
    failed: [
      /\S+\.(?:[ch]|[ch]pp|cc|cxx|mm?|swift):\d+:\d+: (?:fatal )?error: /,
      /(?:collect2|clang(?:\+\+)?): error: /,
    ],
  },
  {
    tools: ['ctest'],
    kind: 'test',
    failedSummary: [/\d+% tests passed, [1-9]\d* tests? failed/],
    noTests: [/No tests were found/, /No test configuration file found/],
    failed: [/The following tests FAILED:/, /Errors while running CTest/],
    passed: [/100% tests passed(?:, 0 tests failed)? out of \d+(?:\nTotal Test time .*)?/],
  },
  {
    tools: ['meson test'],
    kind: 'test',
    failedSummary: [/(?:Fail|Unexpected Pass|Timeout): [1-9]\d*$/],
    noTests: [/No (?:suitable )?tests defined\./],
    passed: [/Ok: \d+\n(?:Expected Fail: \d+\n)?Fail: 0\n(?:[\w ]+: \d+\n){0,8}Full log written to .*/],
  },
  // GoogleTest. Its executables have project-specific names.
  {
    kind: 'test',
    failedSummary: [/\d+ FAILED TESTS?$/],
    noTests: [/\[ PASSED \] 0 tests\./],
    failed: [/\[ FAILED \] /],
    passed: [/\[ PASSED \] [1-9]\d* tests?\./],
  },
  {
    kind: 'any',
    failed: [/g?make(?:\[\d+\])?: (?:\*\*\* |Target .* not remade because of errors)/, /ninja: build stopped: /],
  },
  {
    tools: ['bazel test', 'bazel build'],
    failed: [/(?:FAILED|ERROR): Build did NOT complete/, /Executed \d+ out of .* fails? /],
  },
]
