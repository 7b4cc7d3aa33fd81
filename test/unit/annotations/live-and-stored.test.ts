// Runs the plugin on a fake dsh, then replays the logs with the annotations that it wrote.
import { join } from 'node:path'
import { zipSync } from 'fflate'
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { includeSessionlessRequests } from '../../../src/annotations/sessionless.ts'
import { readConfig } from '../../../src/config/index.ts'
import { findSession } from '../../../src/dsh/store/find.ts'
import { createLogSource } from '../../../src/dsh/store/sessions.ts'
import { replaySessionTree } from '../../../src/replay/replay.ts'
import { listSessionTrees } from '../../../src/replay/session-trees.ts'
import { buildAuditReport } from '../../../src/reports/audit/index.ts'
import { METRICS_PATH, startInstance } from '../plugin/fake-host.ts'
import { createSessionBuilder, ROUTE } from '../session-builder.ts'
import { createTempDirectory, writeTestFile } from '../store/files.ts'
import { addReplyTurn, writeBuilderLog } from '../traces/session-tree.ts'

const INPUT_TOKENS = 'gen_ai_client_inference_usage_input_tokens_total'
const CLAUDE = { provider: 'anthropic', model: 'claude-sonnet-4-5' }

let builder = createSessionBuilder()
beforeEach(() => {
  builder = createSessionBuilder()
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => builder.time)
  return () => spy.mockRestore()
})

/** Starts a request after emitting the events so far. Returns a function that reads its chunks. */
async function startRequest(host, options, inputTokens, reason = { kind: 'stop' }) {
  host.emitEvents(builder)
  async function* generateChunks() {
    yield { type: 'text-delta', text: 'secret' }
    yield { type: 'usage', usage: { inputTokens, outputTokens: 100 } }
    yield { type: 'finish', reason }
  }
  const listener = host.listeners.get('llm/stream')
  const requestOptions = { ...ROUTE, sessionId: builder.header.id, ...options }
  const stream = listener(
    requestOptions,
    options.isRerouted ? () => listener(requestOptions, generateChunks) : generateChunks,
  )
  const iterator = stream[Symbol.asyncIterator]()
  await iterator.next()
  return async () => {
    host.emitEvents(builder)
    while (!(await iterator.next()).done);
  }
}

const runRequest = async (...args) => (await startRequest(...args))()

async function replayHome(host, config = {}) {
  host.emitEvents(builder)
  await host.stop()
  const home = process.env.DSH_HOME
  writeBuilderLog(home, builder)
  const replay = { searches: [], calls: [], annotatedFlags: [], periods: [] }
  const subscriber = ({ annotations }) => ({
    onActivity({ type, call }) {
      if (type === 'model-call-ended') replay.calls.push(call)
      if (type === 'tool-ended') replay.searches.push(call.search)
    },
    onReplayed({ isAnnotated }) {
      replay.annotatedFlags.push(isAnnotated)
      replay.periods.push(...(annotations?.periods ?? []))
    },
  })
  for (const tree of listSessionTrees(includeSessionlessRequests(createLogSource(home), home)))
    expect(await replaySessionTree(tree, [subscriber], readConfig(config, {}, expect.fail))).toEqual([])
  expect(host.warnings).toEqual([])
  return replay
}

/** Checks the input tokens by purpose, in the scrape and in the replay. */
async function expectInputTokens(host, expected) {
  host.emitEvents(builder)
  const metrics = await host.scrape()
  const { calls } = await replayHome(host)
  const sumByPurpose = (pairs) => {
    const totals = {}
    for (const [purpose = 'turn', count] of pairs) totals[purpose] = (totals[purpose] ?? 0) + count
    return totals
  }
  expect(sumByPurpose(metrics.select(INPUT_TOKENS).map(({ labels, value }) => [labels.purpose, value]))).toEqual(
    expected,
  )
  expect(sumByPurpose(calls.map(({ purpose, usage }) => [purpose, usage.input]))).toEqual(expected)
}

test.each([
  ['a logged summary', [1000], 1000, 1000],
  ['a summary after a discarded request', [7, 1000], 1000, 1007],
  ["a custom summarizer's sum", [400, 500], 900, 900],
  ['a rejected summary', [1000], undefined, 1000],
])('counts the requests of %s once', async (_, requestTokens, loggedTokens, expected) => {
  const host = await startInstance()
  addReplyTurn(builder).log('compaction/start', { compactionId: 'c' })
  for (const tokens of requestTokens) await runRequest(host, { purpose: 'compaction' }, tokens)
  const usage = { inputTokens: loggedTokens, outputTokens: loggedTokens === 900 ? 200 : 100 }
  if (loggedTokens) builder.log('compaction/summary', { compactionId: 'c', summary: [], ...ROUTE, usage })
  builder.log('compaction/end', { compactionId: 'c', error: loggedTokens ? undefined : 'failed' })
  await expectInputTokens(host, { turn: 100, compaction: expected })
})

test('counts a request that has no session, ends after its session, spans a config reload or is rerouted', async () => {
  const host = await startInstance()
  builder.startTurn()
  const finishTitle = await startRequest(host, { purpose: 'session-title' }, 1)
  const finishReview = await startRequest(host, { purpose: 'auto-review' }, 2)
  builder.step((s) => s.reply()).endTurn()
  await runRequest(host, { purpose: 'translation', sessionId: undefined }, 4)
  await runRequest(host, { sessionId: undefined }, 8)
  await runRequest(host, { purpose: 'timeline-report', isRerouted: true }, 16)
  await runRequest(host, {}, 32)
  await host.reloadConfig({})
  await finishReview()
  builder.log('session/title', { title: 'A title' })
  host.emitEvents(builder)
  host.dispose(builder)
  await finishTitle()
  await expectInputTokens(host, {
    turn: 100,
    'session-title': 1,
    'auto-review': 2,
    translation: 4,
    other: 8,
    'timeline-report': 16,
  })
})

test('records a failure without its text, and a request that is in flight at exit', async () => {
  const host = await startInstance()
  addReplyTurn(builder)
  const failure = { code: 'RATE_LIMIT', status: 429, message: 'secret' }
  await runRequest(host, { purpose: 'session-title' }, 5, { kind: 'error', failure })
  await startRequest(host, { purpose: 'auto-review' }, 5)
  const { calls } = await replayHome(host)
  expect(calls.slice(1).map(({ errorType, status, usage }) => [errorType, status, usage?.input])).toEqual([
    ['rate_limit', 429, 5],
    ['unobserved', undefined, undefined],
  ])
  expect(JSON.stringify(calls.slice(1))).not.toContain('secret')
})

test.each([
  [{}, true],
  [{ observeRequests: false }, false],
])('with the config %j, the session counts as annotated: %s', async (config, expected) => {
  const host = await startInstance(config)
  expect(host.listeners.has('llm/stream')).toBe(expected)
  host.emitEvents(addReplyTurn(builder))
  await host.scrape()
  const { annotatedFlags, periods } = await replayHome(host)
  expect(annotatedFlags).toEqual([expected])
  expect(periods).toMatchObject([{ isClosed: true, exports: [{ signal: 'metrics', destination: 'scrape' }] }])
})

test.each([
  ['Prometheus/3.9.0', [{ signal: 'metrics', destination: 'scrape' }]],
  ['curl/8.14.1', []],
])('after a config reload, a read by %s gives the earlier period the exports %j', async (userAgent, exports) => {
  const host = await startInstance()
  host.emitEvents(addReplyTurn(builder))
  await host.reloadConfig({})
  await host.get(METRICS_PATH, { headers: { 'user-agent': userAgent } })
  expect((await replayHome(host)).periods).toMatchObject([{ exports }])
})

test.each([
  ['session-audit', 'json'],
  ['usage-report', '--since all json'],
])('/%s includes the annotations that were still queued', async (name, rawInput) => {
  const handlers = new Map()
  const header = builder.header
  const host = await startInstance(
    {},
    {
      commands: { register: (command) => void handlers.set(command.name, command.handler) },
      sessionQuery: {
        listSessions: () => [{ header }],
        readSession: () => ({ session: header, events: builder.events }),
      },
    },
  )
  await vi.waitUntil(() => handlers.has(name))
  const runCommand = async () => (await handlers.get(name)({ rawInput, agent: { id: header.id } })).text
  // The first run loads the handler, which would give the queue time to drain.
  await runCommand()
  vi.useFakeTimers({ toFake: ['setTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  addReplyTurn(builder)
  await runRequest(host, { purpose: 'session-title' }, 5)
  const text = await runCommand()
  expect(JSON.parse(text).total.requests).toBe(2)
  expect(text).toContain('"unannotatedSessions": 0')
})

test.each([
  ['export.zip', (log) => zipSync({ 'session.v4.jsonl': Buffer.from(log) })],
  ['copy.jsonl', (log) => log],
])('%s has the annotations of its session, up to the time of the copy', async (name, encodeLog) => {
  const host = await startInstance()
  builder.startTurn()
  const finishTitle = await startRequest(host, { purpose: 'session-title' }, 1)
  builder.step((s) => s.reply()).endTurn()
  const log = [builder.header, ...builder.events].map((record) => `${JSON.stringify(record)}\n`).join('')
  const path = writeTestFile(join(createTempDirectory(), name), encodeLog(log))
  builder.startTurn()
  await finishTitle()
  await runRequest(host, { purpose: 'auto-review' }, 2)
  await host.stop()
  const { session, source } = await findSession(process.env.DSH_HOME, path)
  expect(await buildAuditReport(source, session, readConfig({}, {}, expect.fail))).toMatchObject({
    total: { requests: 2, inputTokens: 101 },
    execution: { dataQuality: { unannotatedSessions: 0 } },
  })
})

test('a session is not annotated if one of its turns ran without the plugin', async () => {
  addReplyTurn(builder).take()
  const host = await startInstance()
  addReplyTurn(builder)
  expect(await replayHome(host)).toMatchObject({ annotatedFlags: [false], periods: [{ exports: [] }] })
})

test.each([
  ['the default address', {}, {}, 0.375],
  ["the vendor's address", { baseURL: 'https://api.anthropic.com/v1' }, {}, 0.375],
  ['a local model', { baseURL: 'http://localhost:11434' }, {}, undefined],
  ['a listed proxy', { baseURL: 'https://llm.corp.test' }, { vendorProxies: ['LLM.corp.test'] }, 0.375],
  ['long cache retention', { cacheRetention: 'long' }, {}, 0.6],
  ['a subscription', { credentialKind: 'grant' }, {}, undefined],
  ['a stored API key', { credentialKind: 'api-key' }, {}, 0.375],
  ['an API key that overrides its subscription', { credentialKind: 'grant', apiKeyEnv: 'KEY' }, {}, 0.375],
  ['a subscription token in its default variable', { env: { ANTHROPIC_API_KEY: 'sk-ant-oat01-x' } }, {}, undefined],
  ['a subscription token in its own variable', { apiKeyEnv: 'KEY', env: { KEY: 'sk-ant-oat01-x' } }, {}, undefined],
  ['a subscription token that dsh stores', { storedVariable: 'ANTHROPIC_OAUTH_TOKEN' }, {}, undefined],
  [
    'an API key that overrides a token',
    { credentialKind: 'api-key', env: { ANTHROPIC_OAUTH_TOKEN: 'sk-ant-oat01-x' } },
    {},
    0.375,
  ],
  ['unsupported retention', { cacheRetention: 'long', compat: { supportsLongCacheRetention: false } }, {}, 0.375],
])(
  'prices a provider with %s, live and stored',
  async (_, { credentialKind, env, storedVariable, ...profile }, config, expectedCost) => {
    for (const name of ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_OAUTH_TOKEN', 'ANTHROPIC_API_KEY', 'KEY'])
      vi.stubEnv(name, env?.[name])
    const settingsPath = ['providers', 'anthropic']
    const effectiveConfig = { providers: { get: () => ({ anthropic: profile }) } }
    const host = await startInstance(config, {
      credentials: {
        describe: async (name) => ({ configured: name === storedVariable }),
        describeRecord: async (key) => ({ kind: key === 'llm-pi-ai/anthropic' ? credentialKind : undefined }),
      },
      llm: { listConfigurableProviders: () => [{ provider: 'anthropic', settingsNs: 'gateway', settingsPath }] },
      loader: { entries: () => [{ options: { id: 'gateway' }, fiber: { effectiveConfig } }].values() },
    })
    builder.turn((s) =>
      s.step((s) =>
        s
          .log('request/header', { header: { config: CLAUDE } })
          .reply({ inputTokens: 0, outputTokens: 0, cacheWriteTokens: 100_000 }, 'done', CLAUDE),
      ),
    )
    host.emitEvents(builder)
    expect((await host.scrape()).select('dsh_model_cost_total')[0]?.value).toBe(expectedCost)
    expect((await replayHome(host)).calls[0].cost?.amount).toBe(expectedCost)
  },
)

const SEARCH_API = 'deepseek-search-api'

test.each([
  ['the default provider', {}, [SEARCH_API, 'exa'], SEARCH_API, 0.00075],
  ['a configured provider', { web: { searchProvider: 'exa' } }, [SEARCH_API, 'exa'], 'exa', 0.005],
  ['the only other provider', {}, ['deepseek-official', 'local'], 'local', undefined],
  [
    'its own address',
    { 'web-deepseek-api': { searchBaseURL: 'http://localhost' } },
    [SEARCH_API],
    SEARCH_API,
    undefined,
  ],
  ["the model route's address", { llm: { baseURL: 'http://localhost' } }, [SEARCH_API], SEARCH_API, undefined],
])('prices a search through %s, live and stored', async (_, configsById, providerIds, provider, expectedCost) => {
  const config = { prices: { exa: { searches: 5, currency: 'USD' } } }
  const entries = Object.entries(configsById).map(([id, effectiveConfig]) => ({
    options: { id },
    fiber: { effectiveConfig },
  }))
  const host = await startInstance(config, {
    llm: { listConfigurableProviders: () => [{ provider: 'deepseek-official', settingsNs: 'llm', settingsPath: [] }] },
    web: { listProviders: () => ({ search: providerIds.map((id) => ({ id })) }) },
    loader: { entries: () => entries.values() },
  })
  host.emitEvents(builder.turn((s) => s.step((s) => s.reply().tool('web_search', { queries: ['a'] }))))
  expect((await host.scrape()).value('dsh_model_cost_total', { gen_ai_request_model: provider })).toBe(expectedCost)
  const [search] = (await replayHome(host, config)).searches
  expect([search.provider, search.cost?.amount]).toEqual([provider, expectedCost])
})
