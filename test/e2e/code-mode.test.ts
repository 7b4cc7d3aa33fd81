// Programs as a model writes them for `run_code`: several calls each, concurrent or caught, with unprinted results.
import { expect, test } from 'vitest'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { createRunCodeCall } from '../support/model.ts'
import { describeFromDsh } from '../support/require-dsh.ts'
import { expectCompleteTraces, filterByNamePrefix, findParentSpan, sumAttribute } from '../unit/traces/helpers.ts'

const files = {
  'sum.mjs': 'export const sum = (a, b) => a - b\n',
  'sum.test.mjs': `import assert from 'node:assert'
import { test } from 'node:test'
import { sum } from './sum.mjs'
test('adds', () => assert.equal(sum(1, 2), 3))
`,
}
const RUN_TESTS = "await tools.bash({ command: 'node --test', description: 'Run the tests' })"
const READ_MISSING_FILE = "await tools.read({ file_path: 'missing.txt' })"
const createProgramReply = (...statements) => ({ calls: [createRunCodeCall(statements.join('\n'))] })

describeFromDsh('0.4', 'calls inside run_code', () => {
  test('are counted once each, and their skill and subagents are attributed', async () => {
    const collector = await startCollector()
    const scripts = {
      'review it': [
        createProgramReply("await tools.skill({ name: 'review' })"),
        createProgramReply(
          "const delegate = (name) => tools.subagent({ name, description: name, prompt: 'look ' + name, run_in_background: false })",
          "await Promise.all(['left', 'right'].map(delegate))",
        ),
        createProgramReply(`try { ${READ_MISSING_FILE} } catch {}`, RUN_TESTS),
        createProgramReply(READ_MISSING_FILE),
        createProgramReply("throw new Error('a defect in the program')"),
      ],
      'look left': [createProgramReply("await tools.read({ file_path: 'sum.mjs' })")],
      'look right': [{ text: 'Nothing.', usage: { input: 50_000, output: 10 } }],
    }
    const config = { otlp: { tracesEndpoint: `${collector.url}/v1/traces`, spanDelayMs: 20 } }
    const dsh = await createDsh({ codeMode: true, skills: ['review'], files, scripts, config })
    const web = await dsh.web()
    await (await web.createSession()).run('review it')
    const metrics = await web.scrape()
    await expect.poll(() => filterByNamePrefix(collector.spans(), 'invoke_agent')).toHaveLength(3)
    await web.stop()

    expect(metrics.by('dsh_tool_calls_total', ['gen_ai_tool_name', 'error_type'])).toEqual({
      run_code: 4,
      'run_code nested_call_failed': 1,
      'run_code code_failed': 1,
      skill: 1,
      subagent: 2,
      read: 1,
      'read not_found': 2,
      'bash nonzero_exit': 1,
    })
    expect(metrics.by('dsh_skill_invocations_total', ['skill', 'trigger', 'outcome'])).toEqual({
      'review model completed': 1,
    })
    expect(metrics.by('dsh_verification_runs_total', ['kind', 'outcome'])).toEqual({ 'test failed': 1 })
    // Every request but the first follows the skill's load.
    const { input, output } = dsh.model.getTotals()
    const skillTokens = input + output - 110
    expect(metrics.sum('dsh_skill_tokens_total')).toBe(skillTokens)

    const spans = collector.spans()
    expectCompleteTraces(spans)
    expect(sumAttribute(spans, 'gen_ai.usage.input_tokens')).toBe(input)
    const calls = filterByNamePrefix(spans, 'invoke_agent').flatMap((turn) => findParentSpan(spans, turn) ?? [])
    expect([...new Set(calls)].map((call) => [call.name, findParentSpan(spans, call).name])).toEqual(
      Array(2).fill(['execute_tool subagent', 'execute_tool run_code']),
    )

    const report = JSON.parse((await dsh.runCli(['audit', '--format=json'], 'web')).stdout)
    const getCallCounts = (rows) => Object.fromEntries(rows.map(({ name, calls, failed }) => [name, [calls, failed]]))
    expect(getCallCounts(report.tools.byTool)).toEqual({ run_code: [5, 2] })
    expect(getCallCounts(report.tools.nestedByTool)).toEqual({
      skill: [1, 0],
      subagent: [2, 0],
      read: [2, 2],
      bash: [1, 1],
    })
    expect(report.skills).toMatchObject([{ name: 'review', tokens: skillTokens }])
    expect(report.subagents.map(({ description }) => description).sort()).toEqual(['left', 'right'])
    expect(report.subagentSessions.map(({ name }) => name).sort()).toEqual(['left', 'right'])
  })

  test('decide --require, and a program that writes a file itself invalidates a passed run', async () => {
    const scripts = {
      'run the tests': [createProgramReply(RUN_TESTS)],
      'fix the sum': [
        createProgramReply(
          "await tools.read({ file_path: 'sum.mjs' })",
          "await tools.edit({ file_path: 'sum.mjs', old_string: 'a - b', new_string: 'a + b' })",
          RUN_TESTS,
        ),
      ],
      'break the sum': [
        createProgramReply(RUN_TESTS, "const fs = await import('node:fs')", "fs.writeFileSync('sum.mjs', '')"),
      ],
    }
    const dsh = await createDsh({ codeMode: true, files, scripts })
    const results = []
    for (const task of Object.keys(scripts)) {
      expect((await dsh.headless(task)).code).toBe(0)
      const { code, stdout } = await dsh.runCli(['audit', '--require=test'])
      results.push([code, ...stdout.match(/^Session audit: [^;]*|Failing test: .*/gm)])
    }
    expect(results).toEqual([
      [1, 'Session audit: test failed', 'Failing test: adds'],
      [0, 'Session audit: test passed'],
      [1, 'Session audit: test is unknown'],
    ])
  })
})
