// Verifies which plugin files a real dsh compiles, because each one delays startup.
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { createSampleSet } from '../support/exposition.ts'
import { createBashCall } from '../support/model.ts'
import { assertSucceeded } from '../support/process.ts'
import { toPrometheusSamples } from '../support/translation.ts'

const RECORDER_BUNDLE = 'plugin-annotation-recorder.cjs'
const OUTPUT_BUNDLE = 'shell-output-index.cjs'
const SDK_BUNDLE = 'plugin-telemetry.cjs'
const PARSER_BUNDLES = ['shell-analysis.cjs', 'shell-bash-parser.cjs']

/** A plugin that prints the exporter's loaded files when dsh exits. */
const probe = `
  import { createRequire } from 'node:module'
  const listFiles = () => Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes('/dsh-exporter/lib/'))
  export const apply = () => void process.on('exit', () => console.error(listFiles().map((path) => path.split('/').at(-1)).sort().join()))`

const scripts = {
  hello: [{ text: 'Done.' }],
  check: [{ calls: [createBashCall('true')], delayMs: 250 }, { calls: [createBashCall('true')] }],
}

test.each([
  ['only the annotation recorder when no export is configured', 'check', false, []],
  ["the SDK for a job on DeepSeek's models that runs no command", 'hello', true, [SDK_BUNDLE]],
  ['the shell parser for a job that runs a command', 'check', true, [SDK_BUNDLE, ...PARSER_BUNDLES]],
])('loads %s', async (_, task, isPushEnabled, expectedFiles) => {
  const dsh = await createDsh({ scripts, plugins: { probe } })
  const { stderr } = assertSucceeded(await dsh.headless(task, isPushEnabled ? (await startCollector()).env() : {}))
  expect(stderr).toBe(`${[RECORDER_BUNDLE, ...expectedFiles].join()}\n`)
})

test.each([PARSER_BUNDLES[1], OUTPUT_BUNDLE])(
  'a missing %s is logged and counted, and affects only the audit',
  async (bundle) => {
    const collector = await startCollector()
    const calls = [createBashCall('true || pytest'), createBashCall('true || tsc')]
    const dsh = await createDsh({ scripts: { check: calls.map((call) => ({ calls: [call] })) } })
    await rm(join(await dsh.prepare('headless'), 'node_modules/dsh-exporter/lib', bundle))
    const { stderr } = assertSucceeded(await dsh.headless('check', collector.env()))
    expect(stderr).toMatch(/^dsh-exporter: cannot process a session event: Cannot find module [^\n]*\n$/)
    const { samples } = toPrometheusSamples(collector.metrics())
    const skipped = samples.filter(({ name }) => name === 'dsh_exporter_skipped_events_total')
    expect(skipped).toMatchObject([{ labels: { reason: 'internal_error' }, value: 2 }])
    expect(createSampleSet(samples).sum('gen_ai_execute_tool_duration_seconds_count')).toBe(2)
    expect(collector.spans().filter(({ name }) => name === 'execute_tool bash')).toHaveLength(2)
  },
)
