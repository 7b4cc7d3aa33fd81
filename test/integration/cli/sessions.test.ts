import { readFileSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { createSessionBuilder } from '../../unit/session-builder.ts'
import { createDatabase, insertEvents, insertSession } from '../../unit/store/database.ts'
import { createTempDirectory, installProfile, writeSessionLog } from '../../unit/store/files.ts'
import { createShellTurn } from '../../unit/store/records.ts'
import { addReplyTurn, addSubagentCall, createChildSession, writeBuilderLog } from '../../unit/traces/session-tree.ts'
import { runCli } from './run-cli.ts'

it('lists the latest 20 sessions with a hint about --all, or all sessions', async () => {
  const home = createTempDirectory()
  for (let minute = 0; minute < 21; minute++) writeSessionLog(home, `session-${minute}`, { minute })
  const listIds = async (...args) => (await runCli(home, 'sessions', ...args)).stdout.match(/session-\d+|--all/g)
  const allIds = Array.from({ length: 21 }, (_, index) => `session-${20 - index}`)
  expect(await listIds()).toEqual([...allIds.slice(0, 20), '--all'])
  expect(await listIds('--all')).toEqual(allIds)
  expect(await listIds('--format', 'json')).toEqual(allIds)
})

it('reports an unreadable session on stderr, and strips escape codes from headers', async () => {
  const home = createTempDirectory()
  writeSessionLog(home, 'session-a', { cwd: '/srv/\u001b[2Japp' })
  writeSessionLog(home, 'session-b', { version: 9 })
  const { code, stdout, stderr } = await runCli(home, 'sessions')
  expect(code).toBe(0)
  expect(stdout).toMatch(/session-a.*\/srv\/.*app/)
  expect(stdout).not.toContain('\u001b')
  expect(stderr).toMatch(/not listed: .*session-b.* format v9/)
})

it('prints the searched directory when there are no sessions', async () => {
  const home = createTempDirectory()
  const stderr = expect.stringContaining(home)
  expect(await runCli(home, 'sessions', '--format=json')).toMatchObject({ code: 0, stdout: '[]\n', stderr })
})

describe('session outcomes', () => {
  const DAY = 86_400_000
  const MARCH_1 = Date.UTC(2026, 2, 1, 12)
  const createSession = (id, day) =>
    Object.assign(createSessionBuilder(4, { id, createdAt: MARCH_1 + day * DAY }), { time: MARCH_1 + day * DAY })

  function setUp() {
    const home = createTempDirectory()
    const prices = { 'deepseek-chat': { input: 1000, output: 2000, currency: 'USD' } }
    installProfile(home, 'web', JSON.stringify([{ id: 'dsh-exporter', config: { prices } }]))
    const completedSession = addReplyTurn(createSession('good', 0).log('session/title', { title: '修复登录测试' }))
    const authError = { kind: 'error', error: { code: 'AUTH', message: 'bad key' } }
    const failedSession = createSession('died', 1).turn((s) => s.step((s) => s.failedRequest('AUTH')), authError)
    const parent = addSubagentCall(createSession('parent', 2).startTurn().startStep().reply(), 'task')
    const child = createChildSession(parent, 'child').turn(
      (s) => s.step((s) => s.reply().bash('npm test', 1)),
      undefined,
      'task',
    )
    for (const builder of [completedSession, failedSession, parent, child]) writeBuilderLog(home, builder)
    const listSessions = async (...args) =>
      JSON.parse((await runCli(home, 'sessions', '--format=json', ...args)).stdout)
    return { home, failedSession, listSessions }
  }

  it('shows the title, end reason, cost and warnings, including those of subagents', async () => {
    const { home, listSessions } = setUp()
    expect((await runCli(home, 'sessions', '--timezone', 'Asia/Shanghai')).stdout.split('\n')).toEqual([
      'Session  Last active       Ended         Cost  Warnings             Title         Directory',
      'parent   2026-03-03 20:00  open         $0.24  verification-failed                /work/app',
      'died     2026-03-02 20:00  error: auth      -  turn-ending                        /work/app',
      'good     2026-03-01 20:00  completed    $0.12                       修复登录测试  /work/app',
      '',
      '3 sessions ran without the plugin, so requests that dsh does not log are missing, and list prices apply even behind a gateway or a subscription.',
      'Cost is by your configured prices.',
      '',
    ])
    const [parent, child] = await listSessions()
    expect(parent).toMatchObject({ id: 'parent', kind: 'session', cost: { USD: 0.24 }, warnings: 1, unannotated: true })
    expect([child.kind, child.parentId, child.cost]).toEqual(['subagent', 'parent', undefined])
  })

  it('selects, sorts and dates the sessions by their last event, although a copy has changed their mtimes', async () => {
    const home = createTempDirectory()
    for (let day = 0; day < 25; day++)
      utimesSync(writeBuilderLog(home, addReplyTurn(createSession(`day-${day}`, day))), 0, Date.now() / 1000 - day)
    const rows = (await runCli(home, 'sessions', '--timezone=UTC')).stdout.match(/^day-\d+ +\S+/gm)
    expect([rows.length, rows[0], rows[19]]).toEqual([20, 'day-24   2026-03-25', 'day-5    2026-03-06'])
  })

  it('filters by --failed and --since, and rereads a log that has grown since the last run', async () => {
    const { home, failedSession, listSessions } = setUp()
    const listIds = async (...args) => (await listSessions(...args)).map(({ id }) => id)
    expect(await listIds('--failed')).toEqual(['parent', 'child', 'died'])
    expect(await listIds('--since', '2026-03-03T00:00Z')).toEqual(['parent', 'child'])
    writeBuilderLog(home, addReplyTurn(failedSession))
    expect(await listIds('--failed')).toEqual(['parent', 'child'])
  })
})

it('reports the sessions in SQLite as it does their logs, and updates its cache when one grows', async () => {
  const [logHome, databaseHome] = [createTempDirectory(), createTempDirectory()]
  const records = createShellTurn(['npm test', 'ls'])
  const headers = { parent: {}, child: { origin: 'subagent', parentSession: 'parent' } }
  using database = createDatabase(databaseHome)
  for (const [id, header] of Object.entries(headers)) {
    writeSessionLog(logHome, id, { ...header, records })
    insertSession(database, id, { ...header, records: records.slice(0, 6) })
  }
  async function listRows(home) {
    const { stdout, stderr } = await runCli(home, 'sessions', '--all', '--format', 'json')
    expect(stderr).toBe('')
    return JSON.parse(stdout).map(({ modifiedAt: _, ...row }) => row)
  }
  const expected = (await listRows(logHome)).map(({ bytes: _, ...row }) => row)
  expect(await listRows(databaseHome)).not.toEqual(expected)
  expect(readFileSync(join(databaseHome, 'cache', 'dsh-exporter', 'index.sqlite'), 'utf8')).toContain('sqlite#child')
  for (const id of Object.keys(headers)) insertEvents(database, id, records.slice(6))
  expect(await listRows(databaseHome)).toEqual(expected)
})
