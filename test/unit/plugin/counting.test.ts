import { describe, expect, test } from 'vitest'
import { skills } from '../../../src/signals/metrics/catalog.ts'
import { MetricStore } from '../../../src/signals/metrics/store.ts'
import { createSessionBuilder, FORMATS, ROUTE } from '../session-builder.ts'
import { startInstance } from './fake-host.ts'

const INPUT = 'gen_ai_client_inference_usage_input_tokens_total'
const OUTPUT = 'gen_ai_client_inference_usage_output_tokens_total'
const REQUESTS = 'gen_ai_client_inference_duration_seconds_count'
const TOOLS = 'dsh_tool_calls_total'
const TURNS = 'gen_ai_invoke_agent_duration_seconds_count'
const SKILLS = 'dsh_skill_invocations_total'
const createUsage = (inputTokens, outputTokens, overrides = {}) => ({ inputTokens, outputTokens, ...overrides })

async function replayAndScrape(sessions, config?) {
  const host = await startInstance(config)
  for (const session of [sessions].flat()) host.emitEvents(session)
  return host.scrape()
}

test('the first scrape has host gauges, build info and zeroed counters', async () => {
  const metrics = await replayAndScrape([])
  expect(metrics.value('dsh_status_up')).toBe(1)
  expect(metrics.value('dsh_status_cpu_percent')).toBeGreaterThanOrEqual(0)
  expect(metrics.value('dsh_status_event_loop_delay_ms')).toBeGreaterThanOrEqual(0)
  expect(metrics.value('dsh_status_plugins_active')).toBe(1)
  expect(metrics.value('dsh_exporter_build_info')).toBe(1)
  expect(metrics.value('dsh_alert_threshold_event_loop_seconds')).toBe(0.1)
  expect(metrics.select('dsh_verification_runs_total').map(({ value }) => value)).toEqual(Array(12).fill(0))
  expect(metrics.value('dsh_audit_findings_total', { rule: 'duplicate-tool-call', severity: 'warning' })).toBe(0)
  expect(metrics.value('process_resident_memory_bytes', { role: 'workstation' })).toBeGreaterThan(0)
  expect(metrics.select(INPUT)).toEqual([])
})

describe.each(FORMATS)('log format %i', (format) => {
  const createSingleStepSession = (body, reason?) => createSessionBuilder(format).turn((s) => s.step(body), reason)

  test('input includes cached input, and reasoning is not added to output', async () => {
    const metrics = await replayAndScrape(
      createSingleStepSession((s) => s.reply(createUsage(2458, 50, { cacheReadTokens: 7168, reasoningTokens: 10 }))),
    )
    const labels = { gen_ai_provider_name: 'deepseek', gen_ai_request_model: ROUTE.model }
    expect(metrics.value(INPUT, labels)).toBe(9626)
    expect(metrics.value(OUTPUT, labels)).toBe(50)
    expect(metrics.value('gen_ai_client_inference_usage_cache_read_input_tokens_total')).toBe(7168)
    expect(metrics.value('gen_ai_client_inference_usage_reasoning_output_tokens_total')).toBe(10)
    expect(metrics.value('gen_ai_client_inference_usage_cache_write_input_tokens_total')).toBeUndefined()
    expect(metrics.value('dsh_agent_context_fill_ratio')).toBe(0.09626)
  })

  test('counts each attempt once, and excludes the retry delay from both durations', async () => {
    const metrics = await replayAndScrape(
      createSingleStepSession((s) =>
        s.failedRequest('SERVER', createUsage(7, 3)).retry('SERVER', 5000).reply(createUsage(100, 10)),
      ),
    )
    expect([metrics.value(INPUT), metrics.value(OUTPUT)]).toEqual([107, 13])
    expect(metrics.by(REQUESTS, ['error_type'])).toEqual({ '': 1, server: 1 })
    expect(metrics.by('dsh_model_retries_total', ['error_type'])).toEqual({ server: 1 })
    expect(metrics.value('gen_ai_client_inference_duration_seconds_sum', { error_type: '' })).toBe(0.05)
    expect(metrics.sum('gen_ai_client_inference_time_to_first_chunk_seconds_sum')).toBe(0.02)
  })

  test('counts a context overflow, its compaction and the repeated request', async () => {
    const metrics = await replayAndScrape(
      createSingleStepSession((s) =>
        s.failedRequest('CONTEXT_WINDOW_EXCEEDED').compaction(createUsage(1000, 50)).reply(createUsage(20, 5)),
      ),
    )
    expect(metrics.by(REQUESTS, ['error_type'])).toEqual({ '': 2, context_window_exceeded: 1 })
    expect(metrics.by(INPUT, ['purpose'])).toEqual({ '': 20, compaction: 1000 })
    expect(metrics.by('dsh_compactions_total', ['outcome'])).toEqual({ completed: 1 })
    expect(metrics.select('dsh_model_retries_total')).toEqual([])
  })

  test("a request that fails before the first chunk gets the turn's error type", async () => {
    const metrics = await replayAndScrape(
      createSingleStepSession(() => {}, { kind: 'error', error: { code: 'MISSING_CREDENTIAL' } }),
    )
    expect(metrics.by(REQUESTS, ['error_type'])).toEqual({ auth: 1 })
    expect(metrics.by(TURNS, ['error_type'])).toEqual({ auth: 1 })
  })

  test('does not count a pruned result as a second call, even if its call id is reused', async () => {
    const replace = { op: 'replace', start: 1, end: 1 }
    const metrics = await replayAndScrape(
      createSingleStepSession((s) =>
        s
          .reply()
          .call('read', {}, 'a')
          .result()
          .call('bash', {}, 'a')
          .result('cut', { surfaceOp: replace })
          .result('[exit code: 2]'),
      ),
    )
    expect(metrics.by(TOOLS, ['gen_ai_tool_name', 'error_type'])).toEqual({ read: 1, 'bash nonzero_exit': 1 })
  })

  test('counts two sessions with the same call ids and turn numbers separately', async () => {
    const host = await startInstance()
    const pair = ['a', 'b'].map((id) =>
      createSessionBuilder(format, { id }).startTurn().startStep().reply().call('read'),
    )
    for (const session of pair) host.emitEvents(session)
    for (const session of pair) host.emitEvents(session.result().endStep().endTurn())
    const metrics = await host.scrape()
    expect([TOOLS, TURNS, INPUT, 'dsh_agent_steps_total'].map((name) => metrics.sum(name))).toEqual([2, 2, 200, 2])
  })

  test('counts skills loaded by /name, the skill tool and run_code, and attributes tokens to the last one loaded', async () => {
    const session = createSessionBuilder(format).turn((s) => {
      s.step((s) => s.injectSkill('plan').reply(createUsage(10, 1)).tool('skill', { name: 'review' }))
      s.step((s) =>
        s
          .reply(createUsage(200, 2, { cacheReadTokens: 50 }))
          .call('run_code')
          .nested('skill', { name: 'ship' })
          .result(),
      )
      s.step((s) => s.reply(createUsage(3000, 3)).tool('skill', { name: 'nope' }, 'Error: unknown', { isError: true }))
      s.step((s) => s.reply(createUsage(40_000, 4)))
    })
    session.turn((s) => s.step((s) => s.reply(createUsage(500_000, 5))))
    const prices = { [ROUTE.model]: { input: 2, output: 1_000_000, currency: 'CNY' } }
    const metrics = await replayAndScrape(session, { prices })
    expect(metrics.by(SKILLS, ['skill', 'trigger', 'outcome'])).toEqual({
      'plan user completed': 1,
      'review model completed': 1,
      'ship model completed': 1,
      '_unknown model failed': 1,
    })
    expect(metrics.by('dsh_skill_tokens_total', ['skill'], { type: 'input' })).toEqual({
      plan: 10,
      review: 250,
      ship: 43_000,
    })
    expect(metrics.value('dsh_skill_cost_total', { skill: 'ship', currency: 'CNY' })).toBeCloseTo(7.086, 9)
    expect(metrics.by('dsh_skill_unpriced_tokens_total', ['skill'])).toEqual({ review: 50 })
    expect(metrics.value('dsh_model_cost_total')).toBeCloseTo(15 + 543_210 * 2e-6, 9)
    expect(metrics.value('dsh_model_unpriced_tokens_total')).toBe(50)
  })

  test.each([
    [{ kind: 'error', error: { code: 'QUOTA', message: 'spent' } }, 'failed', 'quota'],
    [{ kind: 'max-tokens' }, 'failed', 'max_tokens'],
    [{ kind: 'aborted', reason: { kind: 'user' } }, 'aborted', 'aborted'],
    [{ kind: 'made-by-a-plugin' }, 'failed', '_OTHER'],
  ])('derives the outcome of a user-invoked skill from the turn end reason %j', async (reason, outcome, errorType) => {
    const metrics = await replayAndScrape(createSingleStepSession((s) => s.injectSkill('plan').reply(), reason))
    expect(metrics.by(SKILLS, ['outcome'])).toEqual({ [outcome]: 1 })
    expect(metrics.by(TURNS, ['error_type'])).toEqual({ [errorType]: 1 })
  })

  test('maps each kind of tool failure to its error_type', async () => {
    const metrics = await replayAndScrape(
      createSingleStepSession((s) => {
        s.reply().bash('false', 1).tool('bash', {}, 'x\n[timed out after 5ms]\n[killed by signal: SIGTERM]')
        s.tool('read', {}, 'a file that ends in\n[exit code: 1]').tool('read', {}, 'Error', { code: 'FS_NOT_FOUND' })
        s.tool('edit', {}, 'Error', { isError: true })
        s.call('write').approval('rejected', 4000).result('Error: rejected', { isError: true })
        s.call('grep').log('hook/result', { point: 'PreToolUse', decision: 'block' }).result('Error', { isError: true })
      }),
    )
    expect(metrics.by(TOOLS, ['gen_ai_tool_name', 'error_type'])).toEqual({
      'bash nonzero_exit': 1,
      'bash timeout': 1,
      read: 1,
      'read not_found': 1,
      'edit _OTHER': 1,
      'write denied': 1,
      'grep denied': 1,
    })
    expect(metrics.by('dsh_approvals_total', ['outcome'])).toEqual({ rejected: 1 })
    expect(metrics.value('dsh_approval_wait_seconds_sum')).toBe(4.01)
  })
})

test('tools of 30 s, 2 min and 15 min fall in three finite buckets', async () => {
  const session = createSessionBuilder().startTurn().startStep().reply()
  for (const seconds of [30, 120, 900])
    session
      .call('bash')
      .wait(seconds * 1000)
      .result()
  const buckets = (await replayAndScrape(session)).select('gen_ai_execute_tool_duration_seconds_bucket')
  const findBucketBound = (count) => buckets.find(({ value }) => value === count).labels.le
  expect([1, 2, 3].map(findBucketBound)).toEqual(['40.96', '163.84', '2621.44'])
})

test('a backward clock jump records a duration of 0 and keeps the count', async () => {
  const metrics = await replayAndScrape(
    createSessionBuilder().turn((s) =>
      s.step((s) => s.injectSkill('plan').wait(-60_000).reply().call('bash').wait(-60_000).result()),
    ),
  )
  const sums = metrics.samples.filter(({ name }) => /^(gen_ai|dsh)_.*_seconds_sum$/.test(name))
  expect(sums.map(({ value }) => value)).toEqual([0, 0, 0, 0, 0])
  expect([TOOLS, TURNS, REQUESTS].map((name) => metrics.sum(name))).toEqual([1, 1, 1])
})

test('nonexistent tool and skill names create no series, and existing names keep their labels', async () => {
  const host = await startInstance()
  const names = ['constructor', '__proto__', ...Array.from({ length: 4998 }, (_, index) => `invented-${index}`)]
  const seriesCounts = []
  for (let index = 0; index < 1200; index++) {
    const session = createSessionBuilder(index % 5, {
      id: `s${index}`,
      ...(index >= 1000 && { origin: 'subagent', parentSession: 's0' }),
    })
    session.startTurn().startStep().catalog('review').reply()
    for (const name of names.slice(index * 5, index * 5 + 5)) {
      session.tool(name, {}, 'Error', { code: 'UNKNOWN_TOOL' }).tool('skill', { name }, 'Error', { isError: true })
    }
    host.emitEvents(session.tool('skill', { name: 'review' }).endStep().endTurn())
    host.dispose(session)
    if (index === 500 || index === 999)
      seriesCounts.push((await host.scrape()).samples.filter(({ name }) => /^(dsh|gen_ai)_/.test(name)).length)
  }
  const metrics = await host.scrape()
  expect(seriesCounts[1]).toBe(seriesCounts[0])
  expect(metrics.by(SKILLS, ['skill'])).toEqual({ _unknown: 5000, review: 1200 })
  expect(metrics.by(TOOLS, ['gen_ai_tool_name'])).toEqual({ _unknown: 5000, skill: 6200 })
  expect(metrics.value('dsh_subagents_total')).toBe(200)
  expect(metrics.by(TURNS, ['agent_kind'])).toEqual({ main: 1000, subagent: 200 })
  expect(metrics.text).not.toMatch(/invented|constructor|__proto__/)
})

test('omits a nonexistent name when its call is interrupted, and keeps the name of an existing skill that fails', async () => {
  const errorMessage = 'Error: skill "deploy" is not available for model invocation'
  const metrics = await replayAndScrape(
    createSessionBuilder().turn((s) =>
      s.step((s) => {
        s.catalog('review').reply().tool('secret_tool', {}, 'Error', { code: 'ABORTED_BEFORE_DISPATCH' })
        s.tool('skill', { name: 'review' }, 'Error', { isError: true }).tool(
          'skill',
          { name: 'deploy' },
          errorMessage,
          {
            isError: true,
          },
        )
        s.tool('skill', '{"name": "secret', 'Error', { code: 'INVALID_ARGS' }).call('skill', { name: 'secret-skill' })
      }),
    ),
  )
  expect(metrics.by(SKILLS, ['skill', 'outcome'])).toEqual({
    'review failed': 1,
    'deploy failed': 1,
    '_unknown failed': 1,
    '_unknown unobserved': 1,
  })
  expect(metrics.text).not.toContain('secret')
})

test('aggregates names above the cardinality limit as _other, and preserves the total', async () => {
  const session = createSessionBuilder().startTurn().startStep().reply()
  for (let index = 0; index < 550; index++) session.tool(`mcp__server__tool${index}`)
  const metrics = await replayAndScrape(session.tool('mcp__server__tool549'))
  expect(metrics.select(TOOLS)).toHaveLength(501)
  expect(metrics.value(TOOLS, { gen_ai_tool_name: '_other' })).toBe(51)
  expect(metrics.by('dsh_exporter_label_overflows_total', ['label'])).toEqual({ gen_ai_tool_name: 102 })
})

test('30 projects with 100 tools each create fewer than 10,000 series, without overflow', async () => {
  const projects = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`p${index}`, `/work/p${index}`]))
  const sessions = Object.values(projects).map((cwd) => {
    const session = createSessionBuilder(4, { id: cwd, cwd }).startTurn().startStep().reply()
    const tools = Array.from({ length: 100 }, (_, index) => ({ name: `tool${index}` }))
    session.log('request/header', { header: { config: ROUTE, tools }, reason: 'change' })
    for (const { name } of tools) session.tool(name)
    for (const { name } of tools.slice(50)) session.tool(name, {}, 'Error', { isError: true })
    return session.endStep().endTurn()
  })
  const metrics = await replayAndScrape(sessions, { projects })
  expect(metrics.samples.length).toBeLessThan(10_000)
  expect(metrics.select(TOOLS)).toHaveLength(4500)
  expect(metrics.select('gen_ai_execute_tool_duration_seconds_count')).toHaveLength(100)
  expect(metrics.text).not.toContain('"_other"')
})

test('reports a last-used timestamp for each of 250 skills', async () => {
  const names = Array.from({ length: 250 }, (_, index) => `skill-${index}`)
  const session = createSessionBuilder()
    .startTurn()
    .startStep()
    .catalog(...names)
    .reply()
  for (const name of names) session.tool('skill', { name })
  const metrics = await replayAndScrape(session)
  for (const metric of ['dsh_skill_offered', 'dsh_skill_last_used_timestamp_seconds', SKILLS]) {
    expect(Object.keys(metrics.by(metric, ['skill'])).sort()).toEqual(names.sort())
  }
})

test('aggregates label combinations above the series limit as _other, and preserves the total', async () => {
  const store = new MetricStore({ identity: {}, keepZeros: false })
  for (let n = 0; n < 1500; n++) store.instruments.record(skills.duration, 0, 1, [`s${n % 50}`, 'model', `p${n % 31}`])
  const [{ dataPoints }] = (await store.collect()).filter(({ descriptor }) => descriptor.name === skills.duration.name)
  expect(dataPoints).toHaveLength(1001)
  expect(dataPoints.at(-1)).toMatchObject({ attributes: { skill: '_other', project: '_other' }, value: { count: 500 } })
})

test('counts a continued subagent once, and does not count a fork as a subagent', async () => {
  const host = await startInstance()
  const addStep = (s) => s.step((s) => s.reply())
  const child = createSessionBuilder(4, { id: 'child', origin: 'subagent', parentSession: 'root' }).turn(addStep)
  host.emitEvents(child)
  host.dispose(child)
  host.emitEvents(child.turn(addStep))
  host.emitEvents(createSessionBuilder(4, { id: 'fork', parentSession: 'root' }).turn(addStep))
  expect((await host.scrape()).value('dsh_subagents_total')).toBe(1)
})

test('when started mid-turn, ignores end events without a start and counts all tokens', async () => {
  const host = await startInstance()
  const session = createSessionBuilder().startTurn().startStep().reply().call('bash')
  session.take()
  session
    .result()
    .endStep()
    .step((s) => s.reply(createUsage(500, 5)).tool('read'))
    .endTurn()
  const sessionMembers = { requestHeader: () => ({ config: ROUTE }), requestContext: () => ({ contextWindow: 1000 }) }
  host.emitEvents(session, sessionMembers)
  const metrics = await host.scrape()
  expect(metrics.select(TURNS)).toEqual([])
  expect(metrics.by(TOOLS, ['gen_ai_tool_name'])).toEqual({ read: 1 })
  expect(metrics.value(INPUT)).toBe(500)
  expect(metrics.value('dsh_agent_context_fill_ratio')).toBe(0.5)
  expect(metrics.by('dsh_exporter_skipped_events_total', ['reason'])).toEqual({})
})

test('skips and counts unreadable events, and reports their types', async () => {
  const host = await startInstance()
  const session = createSessionBuilder(9).startTurn().startStep()
  session.log('agent/novelty', {}).log('plugin:other', {}).log('vendor/note', {}, { ignorable: true })
  session.log('tool/call', { turn: 'one' }).log('user/message', { source: { kind: 'skill-invocation' } })
  session.events.push(null)
  host.listeners.get('session/event')({}, { type: 'turn/start', time: 1, data: { turn: 1 } })
  host.emitEvents(session.reply().endStep().endTurn())
  host.listeners.get('session/event')(
    {},
    {
      get type() {
        throw new Error('hostile')
      },
    },
  )
  const metrics = await host.scrape()
  expect(metrics.by('dsh_exporter_skipped_events_total', ['reason'])).toEqual({
    unknown_type: 1,
    unreadable: 4,
    internal_error: 1,
  })
  expect(metrics.value('dsh_exporter_unknown_format_sessions_total')).toBe(1)
  expect(metrics.value(TURNS)).toBe(1)
  expect((await host.getState()).diagnostics).toMatchObject({
    unmatchedInjections: 1,
    skippedTypes: ['agent/novelty', 'tool/call', 'user/message'],
  })
})

test('adds host, role, labels and project to the series, with escaping', async () => {
  const team = 'say "hi"\n团队 \\'
  const config = {
    host: 'ci',
    role: 'server',
    labels: { team },
    projects: { all: '/work', app: ['/srv', '/work/app'] },
  }
  const createSession = (cwd) => createSessionBuilder(4, { id: cwd, cwd }).turn((s) => s.step((s) => s.reply()))
  const metrics = await replayAndScrape(['/work/app/src', '/work/application', '/elsewhere'].map(createSession), config)
  expect(metrics.by(INPUT, ['project'])).toEqual({ app: 100, all: 100, '': 100 })
  for (const { labels } of metrics.samples) expect(labels).toMatchObject({ host: 'ci', role: 'server', team })
})

test('a later scrape updates changed series and keeps unchanged ones', async () => {
  const host = await startInstance()
  const session = createSessionBuilder().startTurn().startStep().reply().tool('read').tool('grep')
  host.emitEvents(session)
  await host.scrape()
  host.emitEvents(session.call('grep').wait(1000).result().tool('edit'))
  const metrics = await host.scrape()
  expect(metrics.by(TOOLS, ['gen_ai_tool_name'])).toEqual({ read: 1, grep: 2, edit: 1 })
  expect(metrics.by('gen_ai_execute_tool_duration_seconds_bucket', ['gen_ai_tool_name'], { le: '+Inf' })).toEqual({
    read: 1,
    grep: 2,
    edit: 1,
  })
  expect(metrics.value('gen_ai_execute_tool_duration_seconds_sum', { gen_ai_tool_name: 'grep' })).toBe(1.02)
})

test("a tool's duration excludes its approval wait, and a search fee is part of the cost", async () => {
  const session = createSessionBuilder().startTurn().startStep().injectSkill('research').reply(createUsage(0, 0))
  session
    .call('web_search', { queries: ['a', 'b'] })
    .approval('allowed-once', 4990)
    .wait(280)
    .result()
  const metrics = await replayAndScrape(session.endStep().endTurn())
  expect(metrics.value('gen_ai_execute_tool_duration_seconds_sum')).toBe(0.3)
  expect(metrics.value('dsh_approval_wait_seconds_sum')).toBe(5)
  expect(metrics.value('dsh_model_cost_total', { gen_ai_request_model: 'deepseek-search-api' })).toBe(0.0015)
  expect(metrics.value('dsh_skill_cost_total', { skill: 'research' })).toBe(0.0015)
})

test('counts the queries of searches without a known fee, by provider and by skill', async () => {
  const session = createSessionBuilder().startTurn().startStep().injectSkill('research').reply(createUsage(0, 0))
  session.tool('web_search', { queries: ['priced'] })
  session.tool('web_search', { queries: ['a', 'b'] }, 'Error', { code: 'WEB_PROVIDER_ERROR' })
  session
    .call('web_search', { queries: ['c'] })
    .log('web/deepseek-search-llm-request', {})
    .result()
  const metrics = await replayAndScrape(session.endStep().endTurn())
  expect(metrics.by('dsh_model_unpriced_searches_total', ['gen_ai_request_model'])).toEqual({
    'deepseek-search-api': 2,
    'deepseek-official': 1,
  })
  expect(metrics.by('dsh_skill_unpriced_searches_total', ['skill'])).toEqual({ research: 3 })
  expect(metrics.sum('dsh_model_cost_total')).toBe(0.00075)
})
