// Measures the wall time and the CPU time of headless jobs with OTLP export enabled, relative to dsh without the plugin.
import assert from 'node:assert/strict'
import { startCollector } from '../test/support/collector.ts'
import { createDsh, type DshOptions } from '../test/support/dsh.ts'
import type { MockReply } from '../test/support/model.ts'
import { assertSucceeded, type ProcessResult } from '../test/support/process.ts'
import { IS_CONTROL_RUN } from './options.ts'
import { loadPeerPatches } from './peers.ts'
import { type BenchmarkRow, formatSigned } from './row.ts'
import { compareVariants, estimateRatio, runOrderedRounds } from './statistics.ts'
import { runTimeShared, TimeSharedProcess } from './time-sharing.ts'

const MAX_RATIO = 1.02

/** A plugin that prints the CPU time of dsh's own threads in microseconds. It excludes the commands that dsh runs. */
const CPU_PROBE = `export const apply = () => void process.on('exit', () => {
  const { user, system } = process.cpuUsage()
  console.error('CPU time:', user + system)
})`

export interface JobBenchmark extends Pick<BenchmarkRow, 'path' | 'input'>, Pick<DshOptions, 'files'> {
  rounds: number
  /** The last reply must be `Done.`. */
  replies: MockReply[]
}

async function createVariant({ replies, files }: JobBenchmark, getOptions: (endpoint: string) => DshOptions) {
  const collector = await startCollector()
  const dshOptions = getOptions(collector.url)
  let job: TimeSharedProcess
  const script = replies.map(({ delayMs, ...reply }) => () => ({
    ...reply,
    until: delayMs ? job.waitForRunTime(delayMs) : undefined,
  }))
  const dsh = await createDsh({ scripts: { hello: script }, files, plugins: { cpu: CPU_PROBE }, ...dshOptions })
  await dsh.prepare('headless')
  return {
    createJob() {
      collector.requests.length = 0
      dsh.model.requests.length = 0
      job = new TimeSharedProcess(() => dsh.startHeadless('hello', collector.env()))
      return job
    },
    readSample() {
      const { stdout, stderr } = assertSucceeded(job.result as ProcessResult)
      assert.deepEqual([stdout, dsh.model.requests.length], ['Done.\n', replies.length])
      const expectsSpans = dshOptions.patch !== undefined || dshOptions.exporter
      assert.equal(collector.spans().length > 0, expectsSpans, 'Each plugin must push its spans.')
      return { wallMs: job.elapsedMs, cpuMs: Number(/^CPU time: (\d+)$/m.exec(stderr)?.[1]) / 1000 }
    },
  }
}

export async function measureJob(benchmark: JobBenchmark): Promise<BenchmarkRow[]> {
  const { path, input, rounds } = benchmark
  const variants = [
    await createVariant(benchmark, () => ({ exporter: false })),
    await createVariant(benchmark, () => ({ exporter: !IS_CONTROL_RUN })),
  ]
  if (process.env.BENCH_PEER)
    variants.push(await createVariant(benchmark, (endpoint) => ({ exporter: false, patch: loadPeerPatches(endpoint) })))
  const samples = await runOrderedRounds(rounds, variants.length, async (order) => {
    await runTimeShared(order.map((index) => variants[index].createJob()))
    return variants.map((variant) => variant.readSample())
  })

  const createRow = (name: string, measure: 'wallMs' | 'cpuMs') => {
    const costs = samples.map((round) => round.map((sample) => sample[measure]))
    const [baseline, { cost, extra }, peer] = compareVariants(costs)
    const estimateVariant = (index: number) => estimateRatio(costs.map((round) => round[index] / round[0]))
    const { ratio, upperBound, text } = estimateVariant(1)
    const row: BenchmarkRow = {
      path: `${path}, ${name}`,
      input,
      measured: `${cost.toFixed(0)} ms, ${formatSigned(extra)} ms, ${text}`,
      baseline: `${baseline.cost.toFixed(0)} ms${peer ? `; the peer ${estimateVariant(2).text}` : ''}`,
      ratio,
      target: 'none',
      met: true,
    }
    return measure === 'cpuMs' ? row : { ...row, target: `the interval ≤ ${MAX_RATIO}×`, met: upperBound <= MAX_RATIO }
  }
  return [createRow('wall time', 'wallMs'), createRow('CPU time', 'cpuMs')]
}
