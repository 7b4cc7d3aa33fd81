import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { PROTOCOLS, startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { DEFAULT_MODEL, isDshAtLeast } from '../support/dsh-version.ts'
import {
  createBashCall,
  createEscalatedBashCall,
  createRunCodeCall,
  createSkillCall,
  createSubagentCall,
  createToolCall,
  NEVER_SETTLES,
} from '../support/model.ts'
import { startOtelTui } from '../support/otel-tui.ts'
import { toPrometheusSamples } from '../support/translation.ts'
import { waitFor } from '../support/wait.ts'
import {
  expectCompleteTraces,
  filterByNamePrefix,
  findParentSpan,
  formatSpanTree,
  sortBySpanId,
  sumAttribute,
} from '../unit/traces/helpers.ts'

const TASK = '/deploy ship the release'
const COMPLEX_TURN_OPTIONS = {
  skills: ['deploy', 'review'],
  // From 0.4, a subagent cannot start another by default.
  patch: isDshAtLeast('0.4') ? [{ id: 'subagent', config: { maxDepth: 2 } }] : [],
  files: { 'package.json': '{"scripts":{"test":"exit 3"}}' },
  scripts: {
    'ship the release': [
      { status: 429 },
      { calls: [createSkillCall('review')], usage: { input: 2458, cacheRead: 7168, output: 50, reasoning: 10 } },
      { calls: [createBashCall('npm test'), createToolCall('made_up')] },
      { calls: [createBashCall('true')] },
      { calls: [createSubagentCall('look left'), createSubagentCall('look right')] },
      { text: 'Shipped.' },
    ],
    'look left': [{ calls: [createSubagentCall('look deeper')], usage: { input: 7, output: 1 } }],
    'look right': [{ calls: [createBashCall('true')] }],
  },
}
const COMPLEX_TURN_TREE = [
  'invoke_agent',
  '  invoke_skill deploy',
  '  chat [rate_limit]',
  '  chat',
  '  execute_tool skill review',
  '  chat',
  '  execute_tool bash [nonzero_exit]',
  '  execute_tool _OTHER [unknown_tool]',
  '  chat',
  '  execute_tool bash',
  '  chat',
  '  execute_tool subagent',
  '    invoke_agent',
  '      chat',
  '      execute_tool subagent',
  '        invoke_agent',
  '          chat',
  '      chat',
  '  execute_tool subagent',
  '    invoke_agent',
  '      chat',
  '      execute_tool bash',
  '      chat',
  '  chat',
]

/** Sorts `invoke_skill` spans first, because a user-invoked skill and the first request can have the same timestamp. */
const formatSortedSpanTree = (spans) =>
  formatSpanTree(
    spans.toSorted(
      (a, b) => filterByNamePrefix([b], 'invoke_skill').length - filterByNamePrefix([a], 'invoke_skill').length,
    ),
  ).map((line) => line.replace(/chat [\w-]+/, 'chat'))
const getSubagentSpans = (spans) => spans.filter(({ attributes }) => attributes['dsh.agent.kind'] === 'subagent')
const createParentCallIdGetter = (spans) => (span) => findParentSpan(spans, span)?.attributes['gen_ai.tool.call.id']

/** The expected span trees are those of direct calls, unless `options` sets `codeMode`. */
async function setUpDsh(options, protocol?) {
  const collector = await startCollector()
  const env = { ...collector.env(protocol), OTEL_BSP_SCHEDULE_DELAY: '20' }
  return { collector, dsh: await createDsh({ codeMode: false, ...options, env }) }
}

async function expectBackfillToMatch(liveSpans, dsh, profile?, ...args) {
  const collector = await startCollector()
  Object.assign(dsh.env, collector.env())
  expect(await dsh.runCli(['backfill', '--resend', ...args], profile)).toMatchObject({ code: 0 })
  const normalizeSpans = (spans) => sortBySpanId(spans).map(({ resource, ...span }) => span)
  expect(normalizeSpans(collector.spans())).toEqual(normalizeSpans(liveSpans))
}

describe('a complex turn', () => {
  it('produces the same span tree in web, headless and backfill, with the token counts that the provider reported', async () => {
    const config = {
      prices: { [DEFAULT_MODEL]: { input: 1, cacheRead: 1, output: 1, currency: 'USD' } },
      projects: { all: '/' },
    }
    const job = await setUpDsh({ ...COMPLEX_TURN_OPTIONS, config })
    expect(await job.dsh.headless(TASK)).toMatchObject({ code: 0, stdout: 'Shipped.\n' })
    const server = await setUpDsh({ ...COMPLEX_TURN_OPTIONS, config })
    const web = await server.dsh.web()
    await (await web.createSession()).run(TASK)
    await web.stop()

    for (const [profile, { collector, dsh }] of Object.entries({ headless: job, web: server })) {
      const spans = collector.spans()
      expect(formatSortedSpanTree(spans)).toEqual(COMPLEX_TURN_TREE)
      expectCompleteTraces(spans)
      expect(sumAttribute(spans, 'gen_ai.usage.input_tokens')).toBe(9626 + 7 + 8 * 100)
      expect(sumAttribute(spans, 'gen_ai.usage.cost')).toBeCloseTo((10_433 + 131) / 1e6, 9)
      expect(spans.filter(({ attributes }) => attributes['dsh.project'] !== 'all')).toEqual([])
      const failedSpan = spans.find(({ error }) => error === 'nonzero_exit')
      expect(failedSpan.attributes['process.exit.code']).toBe(3)
      expect(failedSpan.events.map(({ attributes }) => attributes['dsh.audit.rule'])).toEqual(['verification-failed'])

      const pushed = toPrometheusSamples(collector.metrics())
      expect(pushed.sum('gen_ai_client_inference_usage_input_tokens_total')).toBe(10_433)
      for (const [metric, name] of Object.entries({
        gen_ai_client_inference_duration_seconds: 'chat',
        gen_ai_execute_tool_duration_seconds: 'execute_tool',
        gen_ai_invoke_agent_duration_seconds: 'invoke_agent',
      })) {
        const seconds = filterByNamePrefix(spans, name).map(({ start, end }) => (end - start) / 1000)
        expect(pushed.sum(`${metric}_count`)).toBe(seconds.length)
        expect(pushed.sum(`${metric}_sum`)).toBeCloseTo(
          seconds.reduce((a, b) => a + b),
          5,
        )
      }
      await expectBackfillToMatch(spans, dsh, profile)
    }

    const [headlessSeries, webSeries] = [job, server].map(({ collector }) =>
      toPrometheusSamples(collector.metrics())
        .samples.filter(({ name, value }) => /^(?!dsh_exporter_|dsh_status_).*_(total|count)$/.test(name) && value > 0)
        .filter(({ name }) => !name.endsWith('_seconds_total'))
        .map(({ name, labels: { role, service_instance_id, ...labels }, value }) =>
          JSON.stringify([name, Object.entries(labels).sort(), value.toPrecision(9)]),
        )
        .sort(),
    )
    expect(headlessSeries.length).toBeGreaterThan(20)
    expect(webSeries).toEqual(headlessSeries)
  })

  it('is rendered as a tree by otel-tui, including captured content', async () => {
    const tui = await startOtelTui()
    const config = { capture: { messages: true, tools: true } }
    const dsh = await createDsh({ ...COMPLEX_TURN_OPTIONS, config, env: { OTEL_EXPORTER_OTLP_ENDPOINT: tui.httpUrl } })
    expect(await dsh.headless(TASK)).toMatchObject({ code: 0 })
    await tui.waitForText('invoke_agent')
    await tui.press('Enter')
    const getRenderedTree = async () =>
      [...(await tui.captureScreen()).matchAll(/^││( *└)?[▼ ](?:\[!\] )?([a-z_]+)/gm)]
        .map(([, branch = '', name]) => '  '.repeat(branch.length) + name)
        .sort()
    await expect.poll(getRenderedTree).toEqual(COMPLEX_TURN_TREE.map((line) => /^ *\w+/.exec(line)[0]).sort())
    await tui.waitForText('gen_ai.input.messages: [{')
  })
})

it('nests the calls of a program, and their subagents, under its run_code span', async () => {
  const program = [createBashCall('exit 3'), createSubagentCall('help')]
    .map(({ name, args }) => `await tools.${name}(${JSON.stringify(args)})`)
    .join('\n')
  const { collector, dsh } = await setUpDsh({
    codeMode: true,
    scripts: { work: [{ calls: [createRunCodeCall(program)] }], help: [] },
  })
  expect(await dsh.headless('work')).toMatchObject({ code: 0 })
  expect(formatSortedSpanTree(collector.spans())).toEqual([
    'invoke_agent',
    '  chat',
    '  execute_tool run_code',
    '    execute_tool bash [nonzero_exit]',
    '    execute_tool subagent',
    '      invoke_agent',
    '        chat',
    '  chat',
  ])
  await expectBackfillToMatch(collector.spans(), dsh)
})

describe('a subagent', () => {
  it('that runs in the background stays in its trace, and its next turn is under the message that started it', async () => {
    const release = Promise.withResolvers()
    const { collector, dsh } = await setUpDsh({
      scripts: {
        'start two': [
          { calls: ['slow job', 'slow job'].map((task) => createSubagentCall(task, { run_in_background: true })) },
        ],
        'slow job': [{ until: release.promise, text: 'Finished.' }],
      },
    })
    const web = await dsh.web()
    const session = await web.createSession()
    await session.run('start two')
    release.resolve()
    await waitFor('both children to end', () => getSubagentSpans(collector.spans()).length === 2)
    const [firstChildSpan] = getSubagentSpans(collector.spans())
    const childId = firstChildSpan.attributes['gen_ai.conversation.id']
    const recipient = isDshAtLeast('0.4')
      ? { agent: (await session.events()).find(({ data }) => data.childId === childId).data.name }
      : { subagent_id: childId }
    const message = { ...recipient, message: 'one more thing' }
    dsh.model.scripts['follow up'] = [{ calls: [createToolCall('send_message', message)] }]
    await session.waitIdle()
    await session.run('follow up')
    const nextTurnSpan = await waitFor('the next turn', () => getSubagentSpans(collector.spans())[2])
    await waitFor('the parent to receive the results', async () => {
      const events = await session.events()
      return (
        events.filter(({ type, data }) => type === 'user/message' && data.source.kind === 'subagent-settled').length ===
        3
      )
    })
    await session.waitIdle()
    await web.stop()

    const spans = collector.spans()
    expectCompleteTraces(spans)
    expect(getSubagentSpans(spans).slice(0, 2).map(createParentCallIdGetter(spans)).sort()).toEqual([
      'call_1',
      'call_2',
    ])
    expect(firstChildSpan.end).toBeGreaterThan(findParentSpan(spans, findParentSpan(spans, firstChildSpan)).end)
    expect(findParentSpan(spans, nextTurnSpan).name).toBe('execute_tool send_message')
    expect(nextTurnSpan.traceId).not.toBe(firstChildSpan.traceId)
    await expectBackfillToMatch(spans, dsh, 'web')
  })

  it('that is forked or started by a workflow is a child of the call that started it', async () => {
    const script = "await parallel([() => agent('branch one'), () => agent('branch two')])"
    const fork = createToolCall('subagent_fork', {
      prompt: 'recall it',
      description: 'Recall',
      run_in_background: false,
    })
    const workflow = createToolCall('workflow', { meta: { name: 'fan', description: 'Fan out' }, script })
    // dsh 0.4 has no workflow tool.
    const [calls, expectedCallIds] = isDshAtLeast('0.4')
      ? [[fork], ['call_1']]
      : [
          [fork, workflow],
          ['call_1', 'call_2', 'call_2'],
        ]
    const { collector, dsh } = await setUpDsh({
      scripts: { 'fan out': calls.map((call) => ({ calls: [call] })), 'recall it': [] },
    })
    const web = await dsh.web()
    const session = await web.createSession()
    await session.run('remember this')
    await session.run('fan out')
    await web.stop()

    const spans = collector.spans()
    expectCompleteTraces(spans)
    expect(getSubagentSpans(spans).map(createParentCallIdGetter(spans))).toEqual(expectedCallIds)
    expect(sumAttribute(spans, 'gen_ai.usage.input_tokens')).toBe(100 * dsh.model.getTurnRequests().length)
    await expectBackfillToMatch(spans, dsh, 'web')
  })

  it('stays in its trace when the config is reloaded while it runs', async () => {
    const release = Promise.withResolvers()
    const { collector, dsh } = await setUpDsh({
      scripts: {
        delegate: [{ calls: [createSubagentCall('slow job')] }],
        'slow job': [{ until: release.promise, calls: [createBashCall('true')] }],
      },
    })
    const web = await dsh.web()
    const session = await web.createSession()
    await session.prompt('delegate')
    await waitFor("the child's request", () => dsh.model.getTurnRequests().length === 2)
    await dsh.configure({ host: 'renamed' })
    await waitFor('the config edit', async () =>
      (await (await web.get('/api/status/metrics')).text()).includes('renamed'),
    )
    release.resolve()
    await session.waitIdle()
    await web.stop()

    expectCompleteTraces(collector.spans())
    expect(formatSortedSpanTree(collector.spans())).toEqual([
      'invoke_agent [unobserved]',
      '  chat',
      // From 0.4, the call returns before the reload.
      isDshAtLeast('0.4') ? '  execute_tool subagent' : '  execute_tool subagent [unobserved]',
      '    invoke_agent [unobserved]',
      '      chat',
      '      execute_tool bash',
      '      chat',
      '  chat',
    ])
  })
})

it('records an approval wait as a child span of its call, and a compaction between turns as a separate trace', async () => {
  const scripts = { risky: [{ calls: [createEscalatedBashCall('touch ran')], text: 'word '.repeat(2000) }] }
  const { collector, dsh } = await setUpDsh({ scripts, approvals: true })
  const web = await dsh.web()
  const session = await web.createSession()
  await session.prompt('risky')
  await (await session.waitForApprovalRequest())('rejected')
  await session.waitIdle()
  expect(await session.command('/compact')).toMatchObject({ kind: 'success' })
  await web.stop()

  expect(existsSync(join(dsh.workspace, 'ran'))).toBe(false)
  expect(formatSortedSpanTree(collector.spans())).toEqual([
    'invoke_agent',
    '  chat',
    '  execute_tool bash [denied]',
    '    await_approval',
    '  chat',
    'compact_context',
    '  chat',
  ])
  await expectBackfillToMatch(collector.spans(), dsh, 'web')
})

it('ends a turn canceled before the model responded with the same timestamp live and in backfill', async () => {
  const { collector, dsh } = await setUpDsh({ scripts: { hang: [{ until: NEVER_SETTLES }], again: [] } })
  const web = await dsh.web()
  const session = await web.createSession()
  await session.prompt('hang')
  await waitFor('the request', () => dsh.model.getTurnRequests().length === 1)
  await session.cancel()
  await waitFor("the turn's span", () => filterByNamePrefix(collector.spans(), 'invoke_agent')[0])
  await session.run('again')
  await web.stop()

  expect(collector.spans().map(({ error }) => error)).toEqual([undefined, undefined, undefined, undefined])
  await expectBackfillToMatch(collector.spans(), dsh, 'web')
})

describe('TRACEPARENT', () => {
  const [traceId, spanId] = ['12'.repeat(16), '34'.repeat(8)]
  const TRACEPARENT = `00-${traceId}-${spanId}-01`
  const scripts = { delegate: [{ calls: [createSubagentCall('help')] }] }

  it("makes headless runs children of the job's trace, and is ignored by backfill", async () => {
    const { collector, dsh } = await setUpDsh({ scripts })
    Object.assign(dsh.env, { TRACEPARENT, TRACESTATE: 'ci=7' })
    await dsh.headless('delegate')
    await dsh.headless('delegate')
    const liveSpans = collector.spans()
    expectCompleteTraces([...liveSpans, { traceId, spanId, start: 0, end: 0 }])
    expect(liveSpans.filter((span) => span.traceId !== traceId || span.traceState !== 'ci=7')).toEqual([])
    expect(liveSpans.filter((span) => span.parentIsRemote).map((span) => span.parentSpanId)).toEqual([spanId, spanId])

    await dsh.runCli(['backfill', '--resend'])
    const backfilledSpans = collector.spans().slice(liveSpans.length)
    expectCompleteTraces(backfilledSpans)
    expect(backfilledSpans.map((span) => span.traceId)).not.toContain(traceId)
    expect(sortBySpanId(backfilledSpans).map((span) => span.spanId)).toEqual(
      sortBySpanId(liveSpans).map((span) => span.spanId),
    )
  })

  it('is ignored by dsh web', async () => {
    const { collector, dsh } = await setUpDsh({})
    Object.assign(dsh.env, { TRACEPARENT })
    const web = await dsh.web()
    await (await web.createSession()).run('hello')
    await web.stop()
    expect(collector.spans().map((span) => span.traceId === traceId)).toEqual([false, false])
  })

  it('logs one warning when malformed', async () => {
    const { collector, dsh } = await setUpDsh({})
    const { code, stderr } = await dsh.headless('hello', { TRACEPARENT: '00-nonsense' })
    expect([code, stderr.trim().split('\n')]).toEqual([0, [expect.stringContaining('TRACEPARENT')]])
    expect(formatSortedSpanTree(collector.spans())).toEqual(['invoke_agent', '  chat'])
  })
})

it.each(PROTOCOLS)('sends captured content as structured values over %s', async (protocol) => {
  const scripts = { 'count up': [{ calls: [createBashCall('seq 5000')] }, { text: 'Counted.' }] }
  const config = { capture: { messages: true, tools: true, maxChars: 500 } }
  const { collector, dsh } = await setUpDsh({ scripts, config }, protocol)
  await dsh.headless('count up')

  const [[turn], [tool]] = ['invoke_agent', 'execute_tool'].map((name) => filterByNamePrefix(collector.spans(), name))
  expect(turn.attributes).toMatchObject({
    'gen_ai.input.messages': [{ role: 'user', parts: [{ type: 'text', content: 'count up' }] }],
    'gen_ai.output.messages': [{ role: 'assistant', parts: [{ type: 'text', content: 'Counted.' }] }],
  })
  expect(tool.attributes).toMatchObject({
    'gen_ai.tool.call.arguments': { command: 'seq 5000' },
    'gen_ai.tool.call.result': { parts: [{ content: expect.stringMatching(/^1\n2\n[\d\n]{400,495}…$/) }] },
    'dsh.content.truncated': true,
  })
  await expectBackfillToMatch(collector.spans(), dsh, undefined, '--capture=messages,tools')
})
