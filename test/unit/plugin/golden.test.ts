// Users' dashboards and rules depend on these names, types and labels. After an intended change, run `vitest -u`.
import { expect, test } from 'vitest'
import { ALL_METRICS } from '../../../src/signals/metrics/catalog.ts'
import { startCollector } from '../../support/collector.ts'
import { createSessionBuilder, ROUTE } from '../session-builder.ts'
import { startInstance } from './fake-host.ts'

const USAGE = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 50, cacheWriteTokens: 5, reasoningTokens: 2 }

/** Returns each metric's HELP and TYPE lines, followed by each of its sample names with all their label names. */
function summarizeMetrics({ text, samples }) {
  const labels = new Map()
  for (const sample of samples) {
    labels.set(sample.name, new Set([...(labels.get(sample.name) ?? []), ...Object.keys(sample.labels)]))
  }
  // prom-client's series vary with the platform and the Node.js version.
  const metrics = [...text.matchAll(/^# HELP (?!process_|nodejs_)(\S+) .*\n# TYPE .*$/gm)]
  return new Map(
    metrics.map(([header, metric]) => {
      const names = ['', '_bucket', '_sum', '_count']
        .map((suffix) => metric + suffix)
        .filter((name) => labels.has(name))
      return [metric, [header, ...names.map((name) => `${name}{${[...labels.get(name)].sort()}}`)].join('\n')]
    }),
  )
}

test('the scrape contains every metric in the catalog and matches the golden file', async () => {
  const collector = await startCollector()
  const host = await startInstance(
    {
      projects: { app: '/work/app' },
      prices: { [ROUTE.model]: { input: 1, cacheRead: 0.1, output: 1, currency: 'USD' } },
      otlp: { endpoint: collector.env().OTEL_EXPORTER_OTLP_ENDPOINT },
    },
    {
      loader: { entries: () => [{ id: 'broken', options: { name: 'broken' }, fiber: { state: 3 } }] },
      skills: { list: () => Promise.reject(new Error('unreadable')) },
    },
  )
  const addEvents = (s) => {
    s.log('notes/saved', {})
    s.catalog('review').injectSkill('review').failedRequest('SERVER').retry('SERVER').reply(USAGE)
    s.call('bash', { command: 'npm test' }).approval('allowed-once').result('[exit code: 1]')
    s.call('run_code').nested('mcp__docs__search', {}, 'down', true).result()
    s.call('web_search', { queries: ['a'] })
      .log('web/deepseek-search-llm-request', {})
      .result()
    s.tool('edit', { file_path: 'a.ts', old_string: 'a', new_string: 'b' })
    s.reply({ ...USAGE, inputTokens: 9000 }).reply({ ...USAGE, inputTokens: 9000 })
    for (let index = 0; index < 51; index++) s.reply(USAGE, 'done', { ...ROUTE, model: `model-${index}` })
  }
  const session = createSessionBuilder().turn((s) => s.step(addEvents).compaction(), { kind: 'max-tokens' })
  host.emitEvents(session.startTurn().startStep().injectSkill('review').reply().bash('ls').bash('ls').bash('ls'))

  // A failure has a trace id only after the collector has accepted its span.
  await expect.poll(async () => (await host.scrape()).text).toContain('trace_id=')
  const metrics = summarizeMetrics(await host.scrape())
  expect([...metrics.keys()].sort()).toEqual(ALL_METRICS.map(({ scrapedName }) => scrapedName).sort())
  await expect(`${[...metrics.values()].sort().join('\n\n')}\n`).toMatchFileSnapshot('golden/scrape.txt')
})
