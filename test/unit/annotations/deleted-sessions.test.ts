// Runs the plugin on a fake dsh, deletes the logs, and compares the usage report with that of the intact logs.
import { cpSync, globSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { getAnnotationPath } from '../../../src/annotations/paths.ts'
import { run as runForget } from '../../../src/cli/forget.ts'
import { usageReport } from '../../../src/reports/usage/index.ts'
import { startInstance } from '../plugin/fake-host.ts'
import { createHome, runReport } from '../reports/report-runner.ts'
import { createSessionBuilder } from '../session-builder.ts'
import { writeTestFile } from '../store/files.ts'
import { addReplyTurn, addSubagentCall, createChildSession, writeBuilderLog } from '../traces/session-tree.ts'

async function readUsage(home, keys = 'session,model,purpose,skill,day') {
  const { rows, total } = await runReport(usageReport, home, `--by ${keys}`)
  return { rows: rows.map(({ output, title, ...row }) => row), total }
}

const deleteLogs = (home) => rmSync(join(home, 'sessions'), { recursive: true })

test.each(
  [0, 4].flatMap((format) =>
    ['never', 'between turns', 'during a request', 'at the end'].map((when) => [format, when]),
  ),
)('a deleted session of format %i keeps its usage if a report read it %s', async (format, reportTime) => {
  const home = createHome()
  const host = await startInstance({}, {}, home)
  const parent = createSessionBuilder(format)
  async function runReportAt(time) {
    host.emitEvents(parent)
    if (time !== reportTime) return
    writeBuilderLog(home, parent)
    await readUsage(home)
  }
  addReplyTurn(parent, 'secret')
  await runReportAt('between turns')
  await host.reloadConfig({})
  parent.startTurn().startStep()
  await runReportAt('during a request')
  parent.reply({ inputTokens: 7, outputTokens: 3, cacheReadTokens: 900 }, 'secret').endStep()
  host.emitEvents(parent)
  const child = addReplyTurn(createChildSession(parent, 'child'))
  const grandchild = addReplyTurn(createChildSession(child, 'grandchild'))
  for (const builder of [child, grandchild]) host.emitEvents(builder)
  parent
    .startStep()
    .injectSkill('research')
    .reply()
    .tool('web_search', { queries: ['secret', 'b'] })
  parent.endStep().endTurn()
  await runReportAt('at the end')
  await host.stop()

  const intactHome = createHome(parent, child, grandchild)
  cpSync(join(home, 'dsh-exporter/annotations'), join(intactHome, 'dsh-exporter/annotations'), { recursive: true })
  const expected = await readUsage(intactHome)
  writeBuilderLog(home, parent)
  deleteLogs(home)
  const { rows, total } = await readUsage(home)
  expect(rows).toEqual(expected.rows)
  expect(total).toMatchObject({ requests: 5, cost: expected.total.cost, deletedSessions: 3, partial: false })
  const agentRows = (await runReport(usageReport, home, '--by agent')).rows
  expect(agentRows.find(({ agent }) => agent === 'main').output.isLowerBound).toBe(
    reportTime === 'at the end' ? undefined : true,
  )
  expect(readFileSync(getAnnotationPath(home, parent.header.id), 'utf8')).not.toMatch(/secret|\/work/)
  expect(host.warnings).toEqual([])
})

test.each([0, 4])('an unread log of format %i keeps its skills and cache misses across a reload', async (format) => {
  const home = createHome()
  const host = await startInstance({}, {}, home)
  const createUsage = (cacheReadTokens) => ({ inputTokens: 9000 - cacheReadTokens, cacheReadTokens, outputTokens: 1 })
  const parent = createSessionBuilder(format).startTurn().startStep().injectSkill('research').reply(createUsage(8000))
  parent.endStep().startStep().reply(createUsage(0))
  host.emitEvents(addSubagentCall(parent, 'task'))
  await host.reloadConfig({})
  const child = createChildSession(parent, 'child')
  child.turn((s) => s.step((s) => s.reply().tool('web_search', { queries: ['a'] })), undefined, 'task')
  host.emitEvents(child)
  host.emitEvents(
    parent
      .result()
      .endStep()
      .step((s) => s.reply(createUsage(9000)))
      .endTurn(),
  )
  await host.stop()

  const expected = await readUsage(createHome(parent, child), 'skill')
  const { rows, total } = await readUsage(home, 'skill')
  expect(rows).toMatchObject([{ skill: 'research', requests: 4 }])
  expect(rows).toEqual(expected.rows)
  expect(total.cacheMisses).toMatchObject([{ requests: 1, tokens: 9000 }])
  expect(total.cacheMisses).toEqual(expected.total.cacheMisses)
})

test('shows the output of a log that was deleted unread as unknown or as a lower bound', async () => {
  const home = createHome(addReplyTurn(createSessionBuilder(4, { id: 'kept' })))
  const host = await startInstance({}, {}, home)
  host.emitEvents(addReplyTurn(createSessionBuilder(4, { id: 'gone' })))
  await host.stop()

  const report = await runReport(usageReport, home, '--by session')
  expect(Object.fromEntries(report.rows.map(({ session, output }) => [session, output.isLowerBound]))).toEqual({
    gone: true,
    kept: undefined,
  })
  const options = usageReport.parseOptions(['--by', 'session'])
  const layout = { width: 120, currency: 'USD' }
  const text = JSON.stringify(usageReport.buildSections(report, options, layout))
  expect(text.match(/"unknown"/g)).toHaveLength(5)
  expect(text).toContain('["Active time","≥')
  expect(text).toContain('are lower bounds')
  const [header, csvRows] = usageReport.buildCsvTable(report, options, layout)
  expect(Object.fromEntries(csvRows.map((row) => [row[0], row[header.indexOf('commits')]]))).toEqual({
    gone: undefined,
    kept: 0,
  })
})

test('a deleted session is still counted after a new one reuses its id', async () => {
  const home = createHome()
  for (const [index, inputTokens] of [1, 20, 300].entries()) {
    const builder = createSessionBuilder(4, { createdAt: index * 1e9 + 1e12 })
    builder.time = builder.header.createdAt
    using _ = vi.spyOn(Date, 'now').mockImplementation(() => builder.time)
    const host = await startInstance({}, { webServer: undefined }, home)
    host.emitEvents(builder.turn((s) => s.step((s) => s.reply({ inputTokens, outputTokens: 0 }))))
    await host.stop()
    writeBuilderLog(home, builder)
    expect((await readUsage(home)).total.inputTokens).toBe([1, 21, 321][index])
  }
  deleteLogs(home)
  expect((await readUsage(home)).total.inputTokens).toBe(321)
})

test('reads a literal sample of a usage record once, until `forget` removes it', async () => {
  const home = createHome(addReplyTurn(createSessionBuilder(4, { id: 'kept' })))
  const line = `
{"type":"usage","time":1791997200001,"id":"a","sessionId":"gone","rootId":"root","project":"shop","items":[{"end":1791997200000,"route":{"provider":"deepseek-official","model":"deepseek-chat"},"skill":"review","usage":{"input":1000000,"output":100000}},{"end":1791997200001,"route":{},"skill":"review","search":{"provider":"deepseek-search-api","requestCount":4}}]}`
  for (const id of ['gone', 'kept']) writeTestFile(getAnnotationPath(home, id), line.repeat(2))
  expect((await readUsage(home, 'session,project,skill')).rows).toMatchObject([
    { session: 'root', project: 'shop', skill: 'review', requests: 1, cost: { USD: 15.003 } },
    { session: 'kept', requests: 1 },
  ])

  vi.stubEnv('DSH_HOME', home)
  using _ = vi.spyOn(process.stdout, 'write').mockImplementation((_text, callback) => callback?.())
  await runForget([])
  expect((await readUsage(home)).rows).toMatchObject([{ session: 'kept' }])
  expect(globSync(join(home, '**/v1/*/*.jsonl'))).toEqual([getAnnotationPath(home, 'kept')])
})
