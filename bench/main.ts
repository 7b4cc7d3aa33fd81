// npm run bench [-- OPTION… NAME…]: runs each benchmark with its baseline, and prints a Markdown table. See options.ts.
import { cpus, loadavg } from 'node:os'
import { runCleanups } from '../test/support/cleanup.ts'
import { SELECTED_NAMES } from './options.ts'
import type { BenchmarkRow } from './row.ts'

const BENCHMARK_NAMES = [
  'feed',
  'start',
  'tool-calls',
  'scrape',
  'audit',
  'shell',
  'sessions',
  'usage',
  'skills',
  'savings',
  'compare',
  'turns',
  'backfill',
  'soak',
  'queries',
  'rules',
  'fleet',
]

const names = SELECTED_NAMES.length > 0 ? SELECTED_NAMES : BENCHMARK_NAMES
const unknownNames = names.filter((name) => !BENCHMARK_NAMES.includes(name))
if (unknownNames.length > 0) {
  console.error(`Unknown benchmark: ${unknownNames.join(' or ')}. Valid names: ${BENCHMARK_NAMES.join(', ')}.`)
  process.exit(2)
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, load ${loadavg()[0]}\n`)
console.log('| Path | Input | Measured | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|---|')
for (const name of names) {
  const startMs = performance.now()
  try {
    const rows: BenchmarkRow[] = await (await import(`./${name}.ts`)).runBenchmark()
    for (const { path, input, measured, baseline, ratio, target, met } of rows) {
      const cells = [
        path,
        input,
        measured,
        baseline,
        ratio ? `${ratio.toFixed(2)}×` : '',
        target,
        met === undefined ? 'needs BENCH_PEER' : met ? 'yes' : '**no**',
      ]
      console.log(`| ${cells.join(' | ')} |`)
    }
  } catch (error) {
    console.error(`The benchmark ${name} failed:`, error)
    process.exitCode = 1
  } finally {
    await runCleanups()
    console.error(`${name}: ${((performance.now() - startMs) / 1000).toFixed(0)} s`)
  }
}
