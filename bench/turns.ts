// Benchmarks `dsh-exporter turns` against tokscale with the `usage` targets.
import assert from 'node:assert/strict'
import { compareWithTokscale } from './usage.ts'

export const runBenchmark = () =>
  compareWithTokscale({
    args: ['turns'],
    check: ({ total }, sessions) => assert.deepEqual([total.turns >= sessions, total.partial], [true, false]),
  })
