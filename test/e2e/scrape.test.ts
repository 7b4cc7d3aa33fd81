// Runs the packed plugin in a real `dsh web` with the default config, and queries a real Prometheus that scrapes it.
import { hostname } from 'node:os'
import { beforeAll, describe, expect, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { createDsh, createSkillFile, type Dsh } from '../support/dsh.ts'
import { DEFAULT_MODEL, DSH_VERSION, IS_CODE_MODE_DEFAULT, isDshAtLeast } from '../support/dsh-version.ts'
import type { SampleSet } from '../support/exposition.ts'
import {
  createBashCall,
  createEscalatedBashCall,
  createRunCodeCall,
  createSkillCall,
  createSubagentCall,
  NEVER_SETTLES,
  SESSION_TITLE,
} from '../support/model.ts'
import { runPromtool, startPrometheus } from '../support/prometheus.ts'
import type { WebClient, WebSession } from '../support/web.ts'

const STATE_ROUTE = '/api/plugins/skill-monitor/state'
const TURN_COUNT_METRIC = 'gen_ai_invoke_agent_duration_seconds_count'
const getTokenMetricName = (kind: string) => `gen_ai_client_inference_usage_${kind}_tokens_total`

describe('a turn with skills, a retry, a failing command and a subagent', () => {
  let dsh: Dsh
  let web: WebClient
  let session: WebSession
  let startupMetrics: SampleSet
  let storedMetrics: SampleSet

  beforeAll(async () => {
    dsh = await createDsh({
      codeMode: true,
      titles: true,
      skills: ['review', 'deploy', 'lint', 'unused'],
      files: createSkillFile('handover', 'disable-model-invocation: true'),
      scripts: {
        'ship the change': [
          { status: 429 },
          { calls: [createSkillCall('deploy')], usage: { input: 2458, cacheRead: 7168, output: 50, reasoning: 10 } },
          {
            calls: [createSkillCall('made-up-by-the-model'), createBashCall('exit 3')],
            usage: { input: 200, output: 20 },
          },
          { calls: [createRunCodeCall("await tools.skill({ name: 'lint' })")], usage: { input: 300, output: 30 } },
          { calls: [createSubagentCall('check the logs')], usage: { input: 400, output: 40 } },
          { text: 'Shipped.', usage: { input: 500, output: 55 } },
        ],
        'check the logs': [{ text: 'Clean.', usage: { input: 70, output: 7 } }],
      },
    })
    web = await dsh.web()
    startupMetrics = await web.scrape()
    const prometheus = await startPrometheus({ targets: [web.metricsUrl] })
    session = await web.createSession()
    await session.run('/review ship the change')
    storedMetrics = await prometheus.series('{job="dsh"}', await prometheus.waitForScrape())
  })

  test('the first scrape already has host gauges, build info and counters at zero', () => {
    expect(startupMetrics.value('dsh_status_up', { host: hostname(), role: 'workstation' })).toBe(1)
    expect(
      startupMetrics.value('dsh_exporter_build_info', { version: manifest.version, dsh_version: DSH_VERSION }),
    ).toBe(1)
    for (const name of [
      'dsh_status_uptime_seconds',
      'dsh_status_process_rss_bytes',
      'dsh_status_system_memory_total_bytes',
      'dsh_status_disk_total_bytes',
      'dsh_status_plugins_active',
      'dsh_host_memory_available_bytes',
      'process_resident_memory_bytes',
    ]) {
      expect(startupMetrics.sum(name), name).toBeGreaterThan(0)
    }
    expect(startupMetrics.value('dsh_status_cpu_percent')).toBeLessThanOrEqual(100)
    expect(startupMetrics.value('dsh_status_event_loop_delay_ms')).toBeGreaterThanOrEqual(0)
    expect(startupMetrics.value('dsh_status_api_key_configured')).toBe(1)
    expect(startupMetrics.value('dsh_alert_threshold_cpu_ratio')).toBe(0.8)
    expect(startupMetrics.value('dsh_agent_steps_total')).toBe(0)
    expect(startupMetrics.value('dsh_approvals_total', { outcome: 'rejected' })).toBe(0)
    expect(startupMetrics.value('dsh_verification_runs_total', { kind: 'test', outcome: 'failed' })).toBe(0)
    expect(startupMetrics.value('dsh_audit_findings_total', { rule: 'duplicate-tool-call', severity: 'warning' })).toBe(
      0,
    )
  })

  test('each way of invoking a skill counts once', () => {
    expect(storedMetrics.by('dsh_skill_invocations_total', ['skill', 'trigger', 'outcome'])).toEqual({
      'review user completed': 1,
      'deploy model completed': 1,
      'lint model completed': 1,
      '_unknown model failed': 1,
    })
    expect(storedMetrics.sum('dsh_skill_duration_seconds_count')).toBe(4)
  })

  test("the offered skills are those in the model's catalog, which include dsh's own, and the user-only one", async () => {
    const { entries } = (await session.events()).find(({ data }) => data.source?.kind === 'skill-catalog').data.source
    expect(Object.keys(storedMetrics.by('dsh_skill_offered', ['skill'])).sort()).toEqual(
      [...entries.map(({ name }) => name), 'handover'].sort(),
    )
    expect(storedMetrics.by('dsh_skill_offered', ['skill', 'invocable_by'])).toMatchObject({
      'review both': 1,
      'deploy both': 1,
      'lint both': 1,
      'unused both': 1,
      'handover user': 1,
    })
  })

  test('a nonexistent skill name from the model appears in no series', () => {
    expect(JSON.stringify(storedMetrics.samples)).not.toContain('made-up')
  })

  test('tokens are attributed to the most recently loaded skill, including those of its subagent', () => {
    expect(storedMetrics.by('dsh_skill_tokens_total', ['skill', 'type'])).toEqual({
      'review input': 9626,
      'review output': 50,
      'deploy input': 500,
      'deploy output': 50,
      'lint input': 970,
      'lint output': 102,
    })
  })

  test('input tokens include cached ones, and output tokens include reasoning', () => {
    const route = { gen_ai_provider_name: 'deepseek', gen_ai_request_model: DEFAULT_MODEL, purpose: '' }
    expect(storedMetrics.value(getTokenMetricName('input'), { purpose: 'session-title' })).toBe(100)
    expect(storedMetrics.value(getTokenMetricName('input'), route)).toBe(11_096)
    expect(storedMetrics.value(getTokenMetricName('cache_read_input'), route)).toBe(7168)
    expect(storedMetrics.value(getTokenMetricName('output'), route)).toBe(202)
    // Messages, which dsh uses from 0.4, reports no reasoning tokens.
    expect(storedMetrics.sum(getTokenMetricName('reasoning_output'), route)).toBe(isDshAtLeast('0.4') ? 0 : 10)
    expect(storedMetrics.sum('dsh_model_unpriced_tokens_total', route)).toBe(0)
    expect(storedMetrics.sum('dsh_model_cost_total', { ...route, currency: 'USD' })).toBeGreaterThan(0)
  })

  test('a retried request is two requests, one retry and one step', () => {
    expect(storedMetrics.by('gen_ai_client_inference_duration_seconds_count', ['error_type'], { purpose: '' })).toEqual(
      {
        '': 6,
        rate_limit: 1,
      },
    )
    expect(storedMetrics.sum('gen_ai_client_inference_time_to_first_chunk_seconds_count', { purpose: '' })).toBe(6)
    expect(storedMetrics.by('dsh_model_retries_total', ['error_type'])).toEqual({ rate_limit: 1 })
    expect(storedMetrics.sum('dsh_agent_steps_total')).toBe(6)
  })

  test('tool calls are counted by error type', () => {
    expect(storedMetrics.by('dsh_tool_calls_total', ['gen_ai_tool_name', 'error_type'])).toEqual({
      skill: 2,
      'skill not_found': 1,
      'bash nonzero_exit': 1,
      // From 0.4 every call is in a program, which the failed skill call also fails.
      ...(isDshAtLeast('0.4') ? { run_code: 4, 'run_code nested_call_failed': 1 } : { run_code: 1 }),
      subagent: 1,
    })
  })

  test('subagent turns are counted separately from parent turns', () => {
    expect(storedMetrics.by(TURN_COUNT_METRIC, ['agent_kind', 'error_type'])).toEqual({ main: 1, subagent: 1 })
    expect(storedMetrics.sum('dsh_subagents_total')).toBe(1)
    expect(storedMetrics.by('dsh_agents', ['agent_kind', 'status'])).toEqual({ 'main idle': 1 })
  })

  test('the turn duration matches the session log', async () => {
    const events = await session.events()
    const [start, end] = ['turn/start', 'turn/end'].map((type) => events.find((event) => event.type === type).time)
    const seconds = storedMetrics.value('gen_ai_invoke_agent_duration_seconds_sum', {
      agent_kind: 'main',
      error_type: '',
    })
    expect(seconds).toBeCloseTo((end - start) / 1000, 6)
  })

  test('no event is skipped and no sampler fails', () => {
    expect(storedMetrics.value('dsh_exporter_events_total')).toBeGreaterThan(50)
    expect(storedMetrics.by('dsh_exporter_skipped_events_total', ['reason'])).toEqual({})
    expect(storedMetrics.by('dsh_exporter_sampler_failures_total', ['sampler'])).toEqual({})
    expect(web.program.stderr).not.toContain('dsh-exporter:')
  })

  test('promtool flags only names inherited from the status plugin and prom-client', async () => {
    const { code, stdout, stderr } = await runPromtool(['check', 'metrics'], { input: (await web.scrape()).text })
    const flaggedNames = (stdout + stderr)
      .trim()
      .split('\n')
      .map((line) => line.split(' ')[0])
    expect(code, 'the exit code for lint findings, not for a parse error').toBe(3)
    expect(flaggedNames.filter((name) => !/^(dsh_status|nodejs|process)_/.test(name))).toEqual([])
  })

  test('the state route lists the agent, its title and its skill calls', async () => {
    const { agents, diagnostics } = await (await web.getSignedIn(STATE_ROUTE)).json()
    const timingFields = { startedAt: expect.stringMatching(/^\d{4}-/), elapsedMs: expect.any(Number) }
    expect(agents).toMatchObject([{ id: session.id, title: SESSION_TITLE, status: 'idle' }])
    expect(agents[0].calls).toEqual([
      { ...timingFields, skill: 'review', trigger: 'user', status: 'completed', reason: null },
      { ...timingFields, skill: 'lint', trigger: 'model', status: 'completed', reason: null },
      {
        ...timingFields,
        skill: 'made-up-by-the-model',
        trigger: 'model',
        status: 'failed',
        reason: expect.stringContaining('is unknown'),
      },
      { ...timingFields, skill: 'deploy', trigger: 'model', status: 'completed', reason: null },
    ])
    expect(diagnostics).toMatchObject({ skillInjections: 1, turnEnds: 2, skippedTypes: [] })
  })

  test('the status route describes the process and omits the API key', async () => {
    const response = await web.get('/api/status')
    const text = await response.text()
    const status = JSON.parse(text)
    expect(response.headers.get('cache-control')).toBe('no-store')
    expect(status).toMatchObject({
      ok: true,
      host: { hostname: hostname(), pid: web.program.pid, cwd: dsh.workspace, lanAddresses: [] },
      webServer: { host: '127.0.0.1', port: Number(new URL(web.url).port) },
      apiKey: { configured: true, source: 'env' },
    })
    const { entries } = await web.rpc('pluginInventory/list')
    // `meta` is the localized text for dsh's plugin manager.
    expect(status.plugins.entries).toEqual(entries.map(({ meta, ...entry }) => entry))
    expect(status.plugins.entries).toContainEqual(
      expect.objectContaining({ moduleName: 'dsh-exporter', fiberPhase: 'active' }),
    )
    expect(text).not.toContain(dsh.env.DEEPSEEK_API_KEY)
  })
})

test('a fork adds only its own turn to the counters and findings', async () => {
  const skillReply = { calls: [createSkillCall('review')] }
  const dsh = await createDsh({
    skills: ['review'],
    scripts: {
      'go in circles': [skillReply, skillReply, skillReply],
      'run long': [skillReply, { text: 'Cut short.', finishReason: 'length' }],
    },
  })
  const web = await dsh.web()
  const getTotals = async () => {
    const metrics = await web.scrape()
    return {
      turns: metrics.sum(TURN_COUNT_METRIC),
      skills: metrics.sum('dsh_skill_invocations_total'),
      input: metrics.sum(getTokenMetricName('input')),
      subagents: metrics.sum('dsh_subagents_total'),
      findings: metrics.by('dsh_audit_findings_total', ['rule']),
    }
  }
  const parent = await web.createSession()
  for (const prompt of ['hello', 'go in circles', 'hello']) await parent.run(prompt)
  const fork = await parent.fork()
  expect(await getTotals()).toEqual({
    turns: 3,
    skills: 3,
    input: 600,
    subagents: 0,
    findings: { 'duplicate-tool-call': 1 },
  })

  await fork.run('run long')
  const findings = { 'duplicate-tool-call': 1, 'turn-ending': 1 }
  expect(await getTotals()).toEqual({ turns: 4, skills: 4, input: 800, subagents: 0, findings })
})

test('a pending approval appears in the live gauges until it is resolved', async () => {
  const dsh = await createDsh({
    approvals: true,
    skills: ['deploy'],
    config: { staleMs: 1 },
    scripts: { 'to production': [{ calls: [createEscalatedBashCall('true')] }] },
  })
  const web = await dsh.web()
  const session = await web.createSession()
  await session.prompt('/deploy to production')
  const respondToApproval = await session.waitForApprovalRequest()

  const metricsWhileWaiting = await web.scrape()
  const approvalEvent = (await session.events()).find(({ type }) => type === 'approval/asked')
  const waitingSinceMetric = 'dsh_agent_waiting_since_timestamp_seconds'
  expect(metricsWhileWaiting.by(waitingSinceMetric, ['session_id', 'status', 'waiting_on'])).toEqual({
    [`${session.id} running approval`]: approvalEvent.time / 1000,
  })
  expect(
    metricsWhileWaiting.by('dsh_skill_calls_running', ['status']),
    'a call that waits for approval is not stale',
  ).toEqual({ running: 1 })

  await respondToApproval('rejected')
  await session.waitIdle()
  const finalMetrics = await web.scrape()
  expect(Object.keys(finalMetrics.by(waitingSinceMetric, ['status', 'waiting_on']))).toEqual(['idle prompt'])
  expect(finalMetrics.by('dsh_approvals_total', ['outcome'])).toEqual({ rejected: 1 })
  expect(finalMetrics.sum('dsh_approval_wait_seconds_count')).toBe(1)
  expect(finalMetrics.by('dsh_tool_calls_total', ['error_type'])).toEqual({
    denied: 1,
    ...(IS_CODE_MODE_DEFAULT && { nested_call_failed: 1 }),
  })
  expect(finalMetrics.select('dsh_skill_call_elapsed_seconds')).toEqual([])
})

test.each([
  { waitingOn: 'tool', reply: { calls: [createBashCall('sleep 600')] }, outcome: /^aborted$/ },
  // If canceled before the first response byte, this dsh version may not log `turn/end`.
  { waitingOn: 'model', reply: { until: NEVER_SETTLES }, outcome: /^(aborted|unobserved)$/ },
])(
  'a skill call blocked on the $waitingOn has status no_result, and ends when the user cancels',
  async ({ waitingOn, reply, outcome }) => {
    const dsh = await createDsh({ skills: ['deploy'], config: { staleMs: 200 }, scripts: { 'to staging': [reply] } })
    const web = await dsh.web()
    const session = await web.createSession()
    await session.prompt('/deploy to staging')
    await expect.poll(() => dsh.model.getTurnRequests()).toHaveLength(1)
    await expect
      .poll(async () => (await (await web.getSignedIn(STATE_ROUTE)).json()).agents)
      .toMatchObject([{ waitingOn, calls: [{ status: 'no_result' }] }])
    expect((await web.scrape()).sum('dsh_skill_invocations_total')).toBe(0)

    await session.cancel()
    await session.waitIdle()
    const finalMetrics = await web.scrape()
    const getCountsByLabel = (name: string, label: string) => Object.entries(finalMetrics.by(name, [label]))
    expect(getCountsByLabel('dsh_skill_invocations_total', 'outcome')).toEqual([[expect.stringMatching(outcome), 1]])
    expect(getCountsByLabel(TURN_COUNT_METRIC, 'error_type')).toEqual([[expect.stringMatching(outcome), 1]])
    expect(finalMetrics.sum('dsh_skill_calls_running')).toBe(0)
  },
)
