// The longest time for which one shell call blocks dsh's event loop, for commands and outputs that are crafted to be slow.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { TAIL_CHARS } from '../src/dsh/shell-result.ts'
import { createTempDirectory } from '../test/support/cleanup.ts'
import { createDriverProfile } from '../test/support/driver-profile.ts'
import { getFreePort } from '../test/support/network.ts'
import { assertSucceeded } from '../test/support/process.ts'
import type { BenchmarkRow } from './row.ts'
import { getMedian, runRounds } from './statistics.ts'

const DRIVER = new URL('drivers/shell.js', import.meta.url)
const TARGET_MS = 10
const ROUNDS = 3

const fillWith = (unit: string, length: number) => unit.repeat(Math.floor(length / unit.length))

const OUTPUTS = [
  `Summary [${'] run: '.repeat(140)}${'1'.repeat(1000)}`,
  ...['\n', '---\n', '\x1b]', '1 error, ', 'a.py::', 'FAIL a > b\n', 'ok a 1s\n', '> a@\n', '✓ a\n'].map((unit) =>
    fillWith(unit, TAIL_CHARS - 8),
  ),
]
const COMMANDS = [
  'npm test | tail',
  `${'echo ---;'.repeat(4)}npm test | tail -400;`.repeat(6),
  `npm test${'|cat'.repeat(190)}`,
  `npm test;${'tee a b c d >e;'.repeat(190)}`,
  './a | tee a.log b.log; npm test | grep a; cat *.log *.log *.log *.log;'.repeat(9),
]
const LONG_COMMANDS = [
  "@'\n'",
  '${',
  '$(',
  '"',
  '`',
  '<<A\n',
  '{a,',
  '((',
  'open(',
  '../',
  'a/',
  '-a ',
  'test ',
].flatMap((unit) => [
  fillWith(unit, 1000),
  `npm test ${fillWith(unit, 16_000)}`,
  `python - <<E\n${fillWith(unit, 250_000)}\nE`,
])

const createCall = (command: string, output = '', name = 'bash') => ({
  name,
  json: JSON.stringify({ command }),
  output,
})

const ALL_CALLS = [
  ...COMMANDS.flatMap((command) => OUTPUTS.map((output) => createCall(command, output))),
  ...LONG_COMMANDS.flatMap((command) => ['bash', 'pwsh'].map((name) => createCall(command, '', name))),
]
/** Each of these is also the first shell call of a process. */
const FIRST_CALLS = [
  ...COMMANDS.map((command) => createCall(command, OUTPUTS[0])),
  createCall('npm test | Select-Object -Last 5', OUTPUTS.at(-1), 'pwsh'),
]

export async function runBenchmark(): Promise<BenchmarkRow[]> {
  const profile = await createDriverProfile(DRIVER, true)
  const callsPath = join(createTempDirectory('bench-shell'), 'calls.json')
  const createVariant = (calls: object[]) => async (): Promise<number[]> => {
    writeFileSync(callsPath, JSON.stringify(calls))
    const dsh = await profile({ callsPath }, {}, { listen: `127.0.0.1:${await getFreePort()}` })
    const { stdout, stderr } = assertSucceeded(await dsh.exited)
    assert.equal(stderr, '')
    return JSON.parse(stdout)
  }
  const samples = await runRounds(ROUNDS, [ALL_CALLS, ...FIRST_CALLS.map((call) => [call])].map(createVariant))
  const [allCallsMs, ...firstCallsMs] = samples[0].map((durationsMs, variant) =>
    durationsMs.map((_, index) => getMedian(samples.map((round) => round[variant][index]))),
  )
  const createRow = (input: string, durationsMs: number[]): BenchmarkRow => {
    const slowestMs = Math.max(...durationsMs)
    return {
      path: 'Longest event loop callback for a shell call',
      input: `the slowest of ${durationsMs.length} crafted calls, ${input}`,
      measured: `${slowestMs.toFixed(1)} ms of CPU time, for call ${durationsMs.indexOf(slowestMs) + 1}`,
      baseline: '',
      target: `under ${TARGET_MS} ms`,
      met: slowestMs < TARGET_MS,
    }
  }
  return [createRow('each in a new process', firstCallsMs.flat()), createRow('in one process', allCallsMs)]
}
