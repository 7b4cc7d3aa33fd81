import { expect, it } from 'vitest'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { IS_CODE_MODE_DEFAULT } from '../support/dsh-version.ts'
import { createBashCall, createSkillCall, createSubagentCall, createToolCall } from '../support/model.ts'
import { describeFromDsh } from '../support/require-dsh.ts'
import { toPrometheusSamples } from '../support/translation.ts'
import { waitFor } from '../support/wait.ts'
import { expectCompleteTraces, filterByNamePrefix, findParentSpan, sumAttribute } from '../unit/traces/helpers.ts'

const createMessageCall = (agent, message) => createToolCall('send_message', { agent, message })
const FAILING_TEST = "import test from 'node:test'\ntest('sum', () => { throw new Error('wrong sum') })\n"

describeFromDsh('0.4', 'named subagents', () => {
  it("are charged to the turn that messaged them, and a job's notice reports a failed test", async () => {
    const collector = await startCollector()
    const dsh = await createDsh({
      env: { ...collector.env(), OTEL_BSP_SCHEDULE_DELAY: '20' },
      skills: ['review'],
      files: { 'sum.test.mjs': FAILING_TEST },
      scripts: {
        'start a team': [{ calls: ['one', 'two'].map((name) => createSubagentCall('stand by', { name })) }],
        'hand out work': [{ calls: [createSkillCall('review')] }, { calls: [createMessageCall('two', 'pass it on')] }],
        'pass it on': [{ calls: [createMessageCall('one', 'do the work')] }],
        'do the work': [{ usage: { input: 50_000, output: 10 }, text: 'Finished.' }],
        'run the tests': [{ calls: [createBashCall('node --test | tail -30', { run_in_background: true })] }],
      },
    })
    const web = await dsh.web()
    const session = await web.createSession()
    async function runUntilNotices(prompt, kind, noticeCount) {
      await session.run(prompt)
      await waitFor(`${noticeCount} ${kind} notices`, async () => {
        const events = await session.events()
        const notices = events.filter(({ type, data }) => type === 'user/message' && data.source.kind === kind)
        return notices.length >= noticeCount
      })
      await session.waitIdle()
    }
    await runUntilNotices('start a team', 'subagent-settled', 2)
    await runUntilNotices('hand out work', 'subagent-settled', 4)
    await runUntilNotices('run the tests', 'tool-jobs', 1)
    await web.stop()

    const spans = collector.spans()
    expectCompleteTraces(spans)
    const request = filterByNamePrefix(spans, 'chat').find(
      ({ attributes }) => attributes['gen_ai.usage.input_tokens'] === 50_000,
    )
    const ancestorNames = []
    for (let span = findParentSpan(spans, request); span; span = findParentSpan(spans, span))
      ancestorNames.push(span.name)
    const relayNames = [
      'invoke_agent',
      'execute_tool send_message',
      ...(IS_CODE_MODE_DEFAULT ? ['execute_tool run_code'] : []),
    ]
    expect(ancestorNames).toEqual([...relayNames, ...relayNames, 'invoke_agent'])
    expect(request.attributes['dsh.skill.active']).toBe('review')
    expect(sumAttribute(spans, 'gen_ai.usage.input_tokens')).toBe(dsh.model.getTotals().input)

    const skillSpans = spans.filter(({ attributes }) => attributes['dsh.skill.active'] === 'review')
    const skillTokens = sumAttribute(skillSpans, 'gen_ai.usage.total_tokens')
    expect(toPrometheusSamples(collector.metrics()).sum('dsh_skill_tokens_total')).toBe(skillTokens)
    const report = JSON.parse((await dsh.runCli(['audit', '--format=json'], 'web')).stdout)
    expect(report.skills).toMatchObject([{ name: 'review', tokens: skillTokens }])
    expect(report.subagentSessions.map(({ name }) => name).sort()).toEqual(['one', 'two'])
    expect(report.verification).toMatchObject([{ type: 'test', lastOk: false }])
  })
})
