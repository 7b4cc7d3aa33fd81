// outputs/ contains the recorded output of real tools, with stderr merged into stdout, and their exit statuses.

import { readdirSync, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { parseShellOutput } from '../../../src/dsh/shell-result.ts'
import { splitNormalizedLines } from '../../../src/shell/output/lines.ts'
import { FAILED_SUMMARY } from '../../../src/shell/output/runners/index.ts'
import { analyzeCommand } from './helpers.ts'

const fixtureDirectory = new URL('outputs/', import.meta.url)
const runs = readdirSync(fixtureDirectory).flatMap((file) =>
  JSON.parse(readFileSync(new URL(file, fixtureDirectory), 'utf8')),
)

const inferOutcomes = (command, text, end = 'succeeded') =>
  analyzeCommand(command, 'bash', end, '', () => parseShellOutput([{ type: 'text', text }]))
    .checks.map(({ outcome }) => outcome)
    .join(' ')

/** Fixtures that pass without a summary, or with a summary that a failure could follow. */
const QUIET_PASS =
  /^(?:tsc|go (?:vet )?passes|flake8|gcc|make passes|cmake|ninja|phpcs|cargo fmt|bats|deno check)|on a retry/
const isQuiet = ({ name, command, output }) => output === '' || QUIET_PASS.test(name) || command.startsWith('mvn -o -q')
/** Without the outer summary, a nested run's failure is indistinguishable from the outer run's. */
const REQUIRES_FINAL_SUMMARY = /inner run/

/** Fixtures whose failure is not specific enough to attribute to an unknown script. */
const UNSPECIFIC_FAILURE = /bun finds no tests|after its tests pass|make goes on|flake8 --color/

describe.each(runs)('$name: $command', (run) => {
  const { name, command, code, output } = run
  const expectedOutcome = code === 0 ? 'passed' : 'failed'
  const lines = output.split(/(?<=\n)/)
  const inferFilteredOutcome = (filter, remainingLines) =>
    inferOutcomes(`${command} 2>&1 | ${filter}`, remainingLines.join(''))

  test('infers the outcome from output piped through tee', () => {
    const unproven =
      (code === 0 && (isQuiet(run) || REQUIRES_FINAL_SUMMARY.test(name))) || /after its tests pass/.test(name)
    expect(inferFilteredOutcome('tee out.log', lines)).toBe(unproven ? 'unknown' : expectedOutcome)
  })

  test('infers a failure, and never a pass, if an unknown script prints the output', () => {
    const isUnattributed = code === 0 || UNSPECIFIC_FAILURE.test(`${name} ${command}`)
    expect(inferOutcomes('./all.sh', output, code === 0 ? 'succeeded' : 'failed')).toMatch(
      isUnattributed ? /^(?:unknown)?$/ : /^failed$/,
    )
  })

  test('does not fail a test script that passes, or pass one that hides a failure summary', () => {
    const outcome = inferOutcomes('make test', output)
    const hasFailedSummary = splitNormalizedLines(output).flat().join('\n').search(FAILED_SUMMARY) >= 0
    expect(outcome === 'passed').toBe(code === 0 || !(hasFailedSummary || /no tests/.test(name)))
  })

  test('never infers a wrong outcome from truncated or filtered output', () => {
    const lineCounts = Array.from({ length: Math.min(lines.length + 1, 12) }, (_, index) => index + 1)
    const filteredOutputs = lineCounts.map((n) => [`tail -${n}`, lines.slice(-n)])
    if (!REQUIRES_FINAL_SUMMARY.test(name)) {
      for (const n of lineCounts.flatMap((n) => [n, Math.max(1, lines.length - n)]))
        filteredOutputs.push([`head -n ${n}`, lines.slice(0, n)])
      for (const word of ['pass', 'fail', 'error', 'ok', 'test']) {
        filteredOutputs.push([`grep -i ${word}`, lines.filter((line) => line.toLowerCase().includes(word))])
      }
    }
    const mismatches = filteredOutputs.filter(
      ([filter, remainingLines]) =>
        ![expectedOutcome, 'unknown'].includes(inferFilteredOutcome(filter, remainingLines)),
    )
    expect(mismatches.map(([filter]) => filter)).toEqual([])
  })
})

const PASS = '2 passed in 0.02s\n'
const FAIL = 'FAILED test_a.py::test_adds - assert 2 == 3\n1 failed, 1 passed in 0.03s\n'
const GO_PASS = 'ok  \texample/app\t0.378s\n'
const TYPE_ERROR = "a.ts(1,14): error TS2322: Type 'number' is not assignable to type 'string'.\n"

test.each([
  ['pytest; echo done', `${PASS}done\n`, 'passed'],
  ['pytest || true', FAIL, 'failed'],
  ['pytest --full-trace | tail -2', `test_a.py:2: KeyboardInterrupt\n${PASS}`, 'failed'],
  ['pytest | tail -3; git status --short', `${PASS} M a.py\n`, 'passed'],
  ['pytest | tail', `${PASS.replace('\n', '\r\n')}[stderr]\na warning\n`, 'passed'],
  ['pytest | tail -1', PASS, 'unknown'],
  ['pytest | tail -2', `..  [100%]\n${PASS}`, 'passed'],
  ['pytest | head -5', PASS, 'passed'],
  ['pytest | head -1', PASS, 'unknown'],
  ['pytest | grep passed', PASS, 'unknown'],
  ['pytest | grep -v x', FAIL, 'failed'],
  ['pytest 2>/dev/null | tail', PASS, 'unknown'],
  ['pytest > /tmp/a.log 2>&1; tail -5 /tmp/a.log', PASS, 'passed'],
  ['pytest >> /tmp/a.log 2>&1; tail -5 /tmp/a.log', FAIL, 'unknown'],
  ['test -f a && pytest > a.log; tail a.log', PASS, 'unknown'],
  ['python /tmp/edit.py && pytest > a.log; tail a.log', FAIL, 'failed'],
  ['sed -n 1,90p src/a.py; pytest | grep -i fail', FAIL, 'failed'],
  ['pytest | tail -50; grep -rn adds src', FAIL, 'failed'],
  ['pytest | tail -50; grep -rn adds src', PASS, 'unknown'],
  ['pytest | grep -i fail; grep -i fail old.log', FAIL, 'unknown'],
  ['systemd-run --user --scope -p MemoryMax=1G pytest | tail', FAIL, 'failed'],
  ['npm run check | grep fail', 'ℹ fail 2\n', 'failed'],
  ['npm run test:ui | grep Tests', 'Tests 1 failed | 3 passed (4)\n', 'failed'],
  ['turbo test | tail', '@app/web:test: Tests 1 failed | 3 passed (4)\n', 'failed'],
  ['./test-deploy.sh | tail', '2 checks FAILED\n', 'failed'],
  ['biome check | grep Found', 'Found 2 errors.\n', 'failed'],
  ['pytest | tail -50; git commit -am a', FAIL, 'failed'],
  ['oxlint | grep a.ts', 'a.ts:1:2: error eslint(no-debugger): Remove it\n', 'failed'],
  ['oxlint | tail', 'Found 0 warnings and 2 errors.\n', 'failed'],
  ['svelte-check | tail', 'svelte-check found 2 errors and 0 warnings in 1 file\n', 'failed'],
  ['dotnet build | grep error', 'A.cs(1,2): error CA1000: Do not declare it\n', 'failed'],
  ['cargo check | tail', 'error: could not find `Cargo.toml` in `/a`\n', 'failed'],
  ['rtk go test ./...', '[FAIL] TestAdds\n', 'failed'],
  ['pytest >/dev/null; cat old.log', FAIL, 'unknown'],
  ['git show HEAD; pytest | tail', FAIL, 'failed'],
  ['./wait.sh; pytest | grep -i fail', FAIL, 'failed'],
  ['./local-gate.py; pytest | grep -i fail', FAIL, 'unknown unknown'],
  ['cat old.log; pytest | tail', FAIL, 'failed'],
  ['cat old.log; pytest | tail', FAIL + PASS, 'unknown'],
  ['cat old.log; tsc | tail', TYPE_ERROR, 'unknown'],
  ['pytest | grep -n FAILED', '12:FAILED test_a.py::test_adds\n', 'failed'],
  ['tsc | grep -o "error TS[0-9]*" | uniq -c', '  3 error TS2307\n', 'failed'],
  ['cargo test | grep -A1 FAILED', '> test result: FAILED. 3 passed; 1 failed\n', 'failed'],
  ['bun run typecheck | grep TS', 'worker:typecheck: error TS6059: File is not under rootDir\n', 'failed'],
  ['just check | tail', 'error: recipe `check` failed with exit code 1\n', 'failed'],
  ['phpunit | tail', '--- 2 failures ---\nATest.php:4\n', 'failed'],
  ['pyrefly check | tail', 'INFO 32 errors (2 suppressed)\n', 'failed'],
  ['node --test | grep ^ℹ | tr "\\n" " "', 'ℹ pass 3 ℹ fail 1 \n', 'failed'],
  ['phpunit | tail', 'retried after 3 failed attempts\n', 'unknown'],
  ['phpunit | head -1', 'imported 9 rows, 2 failed\n', 'unknown'],
  ['phpunit | tail; cat notes.md', '2 failures\n', 'unknown'],
  ['ruff format . && ruff check . | tail', 'Found 2 errors.\n', 'failed'],
  ['biome format --write . >/dev/null 2>&1; biome check | tail', 'Found 2 errors.\n', 'failed'],
  ['uv run --only-group dev ruff check | tail', 'Found 2 errors.\n', 'failed'],
  ['trunk check; echo $?', '1\n', 'failed'],
  ['make all-checks | tail', 'make: *** [lint] Error 1\n', 'failed'],
  ['npm run format && pytest | tail', FAIL, 'failed'],
  ['out=$(pytest); echo "$out" | tail', FAIL, 'failed'],
  ['for f in a b; do pytest $f | tail -1; done', PASS, 'unknown'],
  ['pytest a | tail; pytest b | tail', PASS + FAIL, 'unknown unknown'],
  ['tsc | head; pytest | tail', TYPE_ERROR + PASS, 'failed passed'],
  ['npm test | tail', TYPE_ERROR, 'failed'],
  ['npm test | grep error', TYPE_ERROR, 'unknown'],
  ['npm test | tail', `a later step said no\n[stderr]\n${PASS}`, 'unknown'],
  ['go vet ./... 2>&1 | tail', 'vet.exe: app\\a_test.go:9:2: undefined: b\n', 'failed'],
  ['cargo check -p b 2>&1 | tail', 'error: package ID specification `b` did not match any packages\n', 'failed'],
  ['cargo test-sbf 2>&1 | tail -1', 'error: test failed, to rerun pass `--lib`\n', 'failed'],
  ['flutter test | tail', '00:02 +3: adds\r00:02 +3 -1: Some tests failed.\n', 'failed'],
  ['flutter test | tail', '00:02 +3 ~1: counts -1: as negative\n', 'unknown'],
  ['flutter analyze | grep error', "  error • Undefined name 'b' • lib/a.dart:3:5 • undefined_identifier\n", 'failed'],
  ['mix test | tail', '1 doctest, 4 tests, 1 failure\n', 'failed'],
  ['mix test | tail', 'Result: 3/4 passed\nFailed: 1 test\n', 'failed'],
  ['mix test | tail', '4 tests, 0 failures\n', 'unknown'],
  ['tsc | head', '(no output)', 'unknown'],
  ['tsc --watch | head', TYPE_ERROR, 'unknown'],
  ['timeout 60 go test ./... | tail', GO_PASS, 'unknown'],
  ['go test ./... | tail; echo FAIL', `${GO_PASS}FAIL\n`, 'unknown'],
  ['gradle test | tail -1; echo BUILD SUCCESSFUL', 'a\nBUILD SUCCESSFUL\n', 'unknown'],
  ['rtk test pytest', FAIL, 'failed'],
  ['rtk test pytest', 'a summary of its own\n', 'unknown'],

  ["cat >> test_a.py <<'E'\nassert 0\nE\npytest | tail -3", FAIL, 'failed'],
  ['mise run fmt | tail -1 && mise run lint | tail -4', '[fmt] $ gofmt -w .\n[lint] 1 issues:\n', 'failed'],
  [
    'mise run fmt | tail -2 && mise run lint | tail -4',
    '[fmt] $ golangci-lint run --fix\n[fmt] 1 issues:\n',
    'unknown',
  ],
  ['go build | head; go vet | head', 'a.go:7:2: undefined: b\nvet: a.go:7:2: undefined: b\n', 'unknown failed'],
  ['go test | tail -3; go build | tail -3', 'a_test.go:5:2: unused\nFAIL\ta [build failed]\nFAIL\n', 'failed unknown'],
  ['go build | tail; echo ---; go vet | tail', 'a.go:7:2: undefined: b\n---\n', 'failed unknown'],
  ['pytest a | tail; echo ---; pytest b | tail; echo ---', `${PASS}---\n${FAIL}---\n`, 'passed failed'],
  ['cat old.log; echo "== now"; pytest | tail', `${FAIL}== now\n${PASS}`, 'passed'],
  ['pytest | tail; echo "== old"; cat old.log', `== old\n${FAIL}`, 'unknown'],

  ['tsc; echo $?', '0\n', 'passed'],
  ['tsc; echo "exit: $?"; ls', 'exit: 2\na.ts\n', 'failed'],
  ['tsc; echo $?; ls', '2\na.ts\n', 'unknown'],
  ['tsc | tail; echo "exit: $?"', 'exit: 0\n', 'unknown'],
  [`tsc | tail; echo "exit: \${PIPESTATUS[0]}"`, 'exit: 0\n', 'passed'],
  ['tsc; rc=$?; ls; echo rc=$rc', 'a.ts\nrc=1\n', 'failed'],
  ['tsc; echo "tsc $?"; eslint .; echo "eslint $?"', 'tsc 0\neslint 1\n', 'passed failed'],
  ['tsc; echo "rc $?"; eslint .; echo "rc $?"', 'rc 0\nrc 1\n', 'unknown unknown'],
  ['tsc && echo OK || echo BAD', 'OK\n', 'passed'],
  ['tsc && echo OK || echo BAD', 'OK\nBAD\n', 'failed'],
  ['tsc | head && echo OK', 'OK\n', 'unknown'],
])('%j that prints %j is %s', (command, text, expected) => {
  expect(inferOutcomes(command, text)).toBe(expected)
})

describe('a script that ends in a passing summary', () => {
  const NODE = 'ℹ fail 0\nℹ cancelled 0\nℹ skipped 0\nℹ todo 0\nℹ duration_ms 90.1\n'
  const createBanner = (code, name = 'test') => `\n> app@1.0.0 ${name}\n> ${code}\n\n`
  const PIPED = 'npm test 2>&1 | tail -20'

  test.each([
    ['is only the runner', PIPED, createBanner('node --test') + NODE, 'passed'],
    ['ends with the runner', PIPED, createBanner('tsc && node --test') + NODE, 'passed'],
    [
      'ends with a script',
      PIPED,
      createBanner('tsc && npm run unit') + createBanner('node --test', 'unit') + NODE,
      'passed',
    ],
    ['has all earlier output truncated by tail', 'npm test 2>&1 | tail -5', NODE, 'unknown'],
    ['is a test file', 'node a.test.js | tail -5', NODE, 'passed'],
    ['is reported as done by Yarn', 'yarn test | tail -6', `${NODE}Done in 0.41s.\n`, 'passed'],
    ['is run by a task runner that reports failures', 'make test 2>&1 | tail -5', NODE, 'passed'],
    ['is run by a task runner in silent mode', 'pnpm -s test | tail -5', NODE, 'unknown'],
    ['has a later step', PIPED, createBanner('node --test && test -f dist/a.js') + NODE, 'unknown'],
    ['has a later step in node', PIPED, createBanner('node --test && node size.js') + NODE, 'unknown'],
    [
      'has a script after it',
      PIPED,
      createBanner('node --test') + NODE + createBanner('test -f a', 'posttest'),
      'unknown',
    ],
    [
      "has only a later script's banner in the output",
      'npm test | tail -9',
      NODE + createBanner('test -f a', 'posttest'),
      'unknown',
    ],
    ['follows truncated output', 'npm test | tail -10', `}\n${createBanner('node --test')}${NODE}`, 'unknown'],
    ['starts other programs', 'node scripts/test.js | tail -5', NODE, 'unknown'],
    ['is a shell script', './run-tests.sh 2>&1 | tail -20', NODE, 'unknown'],
    ['may have caused the call to fail', 'npm test && ./deploy >a.log', `${NODE}[exit code: 1]`, 'unknown'],
    ['echoes a failure', `npm test | tail -5; echo "exit \${PIPESTATUS[0]}"`, `${NODE}exit 1\n`, 'failed'],
  ])('and %s', (_, command, text, expected) => {
    expect(inferOutcomes(command, text, text.endsWith(']') ? 'failed' : 'succeeded')).toBe(expected)
  })
})

const BIOME_FAILED = 'Checked 4 files in 9ms. No fixes applied.\nFound 3 errors.\n× Some errors were emitted.\n'
const PNPM_FAILED = ' ELIFECYCLE  Command failed with exit code 1.\n'

test.each([
  ['npm run format && npm run lint', BIOME_FAILED, 'unknown'],
  ['biome format --write . && biome lint .', BIOME_FAILED, 'unknown'],
  ['pnpm format && pnpm test', PNPM_FAILED, 'unknown'],
  ['pnpm install && pnpm test', PNPM_FAILED, 'unknown'],
  ['make fmt && make test', 'make: *** [Makefile:2: fmt] Error 1\n', 'unknown'],
  ['cd app && npm test', '[stderr]\nbash: line 1: cd: app: No such file or directory\n', 'unknown'],
  ['cd app && npm test', '(eval):cd:1: no such file or directory: app\n', 'unknown'],
  ['cd app && npm test', "ENOENT: no such file or directory, open 'a'\n", 'failed'],
  ['npm run check && npm run smoke', 'Tests 1 failed | 2 passed (3)\n', 'unknown unknown'],
  ['ruff check . && bash -n a.sh', 'Found 1 error.\n', 'failed unknown'],
  ['pytest', 'bash: line 1: pytest: command not found\n', 'unknown'],
  ['python3 -m ruff check .', '/usr/bin/python3: No module named ruff\n', 'unknown'],
  ['pytest', "E   ModuleNotFoundError: No module named 'app'\n", 'failed'],
  ['npm test', 'sh: 1: jest: not found\n', 'unknown'],
  ['prettier --write . && biome lint .', BIOME_FAILED, 'failed'],
  ['pnpm format && pnpm test', `Tests 1 failed | 2 passed (3)\n${PNPM_FAILED}`, 'failed'],
])("does not attribute another command's failure to a check: %s", (command, text, expected) => {
  expect(inferOutcomes(command, text, 'failed')).toBe(expected)
})

test('infers the outcomes of chained checks from one known outcome', () => {
  expect(inferOutcomes('tsc && pytest', `${FAIL}[exit code: 1]`, 'failed')).toBe('passed failed')
  expect(inferOutcomes('tsc && pytest', `${TYPE_ERROR}[exit code: 2]`, 'failed')).toBe('failed')
  expect(inferOutcomes('pip install . && pytest', `${PASS}[exit code: 1]`, 'failed')).toBe('unknown')
})

test('reports a joint failure if the output does not identify the failing check', () => {
  const readOutput = () => parseShellOutput([{ type: 'text', text: FAIL }])
  const { checks } = analyzeCommand('pytest a | tail; pytest b | tail', 'bash', 'succeeded', '', readOutput)
  expect(checks.at(-1).jointFailure).toMatchObject({ command: 'pytest a, or pytest b', kinds: ['test'] })
})

test('reads the output that Select-Object -Last keeps', () => {
  const getOutcome = (text) =>
    analyzeCommand('pytest 2>&1 | Select-Object -Last 9; Pop-Location', 'pwsh', 'succeeded', '', () =>
      parseShellOutput([{ type: 'text', text }]),
    ).checks[0].outcome
  expect([PASS, FAIL].map(getOutcome)).toEqual(['passed', 'failed'])
})

test('lists the failing tests of each recorded run', async () => {
  const lines = runs.flatMap(({ name, command, code, output }) => {
    const readOutput = () => parseShellOutput([{ type: 'text', text: output }])
    const [check] = analyzeCommand(command, 'bash', 'failed', '', readOutput).checks
    return code !== 0 && check?.kind === 'test'
      ? `${name} (${command}): ${check.failedTests?.join(' | ') ?? '-'}\n`
      : []
  })
  await expect(lines.join('')).toMatchFileSnapshot('failed-tests.txt')
})

test('never overrides a conclusive exit status', () => {
  expect(inferOutcomes('pytest', FAIL)).toBe('passed')
  expect(inferOutcomes('pytest', `${PASS}[exit code: 1]`, 'failed')).toBe('failed')
})
