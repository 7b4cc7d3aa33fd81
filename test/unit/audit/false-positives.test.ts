// A normal session raises no warning, and one cause raises one warning.
import { describe, expect, it } from 'vitest'
import { createSessionBuilder } from '../session-builder.ts'
import {
  addFailedCall,
  addUniqueCall,
  buildReportFromEvents,
  createSingleTurnSession,
  editFile,
  getWarnings,
  readSourceFile,
  repeatTimes,
  runProgram,
  useStepPerCall,
} from './helpers.ts'

it.each([
  ['a chat with no tools', () => {}],
  ['a change to a non-code file only', (s) => s.tool('write', { file_path: 'notes.md', content: 'x' })],
])('finds nothing in %s', (_, body) => expect(buildReportFromEvents(createSingleTurnSession(body)).signals).toEqual([]))

it('has no warning for 30 successful shell calls and passing tests', () => {
  const session = createSingleTurnSession((s) => {
    repeatTimes(30, (n) => s.tool('bash', { command: `echo step ${n}` }, `step ${n}`))
    s.bash('npm test')
  })
  expect(getWarnings(session)).toEqual({ live: [], active: [] })
})

it('has no warning for a test that fails and is then fixed', () => {
  expect(getWarnings(createSingleTurnSession((s) => editFile(s.bash('npm test', 1)).bash('npm test')))).toEqual({
    live: [],
    active: [],
  })
})

it('has no warning for isolated failures', () => {
  const session = createSingleTurnSession((s) => repeatTimes(9, () => addUniqueCall(addFailedCall(s))))
  expect(getWarnings(session)).toEqual({ live: [], active: [] })
})

it.each([
  [10_000, []],
  [8000, ['duplicate-tool-call']],
])('a repeated command that takes %i ms has the warnings %j', (durationMs, expected) => {
  const session = createSingleTurnSession((s) =>
    repeatTimes(4, () => s.call('bash', { command: 'deploy await' }).wait(durationMs).result('pending')),
  )
  expect(getWarnings(session).active).toEqual(expected)
})

describe('the last turn', () => {
  const authError = { kind: 'error', error: { code: 'AUTH', message: '401' } }
  const createSessionWithEndReasons = (...reasons) =>
    reasons.reduce((s, reason) => s.turn((s) => s.step(addUniqueCall), reason), createSessionBuilder())

  it('is a warning with the error type when it failed', () => {
    expect(buildReportFromEvents(createSessionWithEndReasons(undefined, authError)).signals).toMatchObject([
      { id: 'turn-ending:error', severity: 'warning', detail: 'The error type was auth.', turn: 2 },
    ])
  })

  it.each([
    ['max-tokens', ['turn-ending']],
    ['interrupted', ['turn-ending']],
    ['aborted', []],
    ['blocked', []],
  ])('that ended as %s has the warnings %j', (kind, expectedRules) => {
    expect(getWarnings(createSessionWithEndReasons({ kind })).active).toEqual(expectedRules)
  })

  it('is an info after the session continues, and a warning when a turn fails again', () => {
    expect(buildReportFromEvents(createSessionWithEndReasons(authError, undefined)).signals).toMatchObject([
      { id: 'turn-ending:error', severity: 'info' },
    ])
    expect(getWarnings(createSessionWithEndReasons(authError, undefined, authError))).toEqual({
      live: ['turn-ending'],
      active: ['turn-ending'],
    })
  })
})

describe('one cause raises one warning, live and in the report', () => {
  it.each([
    [
      'a test that fails three times in a row',
      'verification-repeated-failure',
      (s) => repeatTimes(3, () => s.bash('npm test', 1)),
    ],
    [
      'a test that times out three times',
      'verification-repeated-failure',
      (s) => repeatTimes(3, () => s.tool('bash', { command: 'npm test' }, '[timed out after 5ms]')),
    ],
    ['a command that keeps failing', 'duplicate-tool-call', (s) => repeatTimes(20, () => s.bash('./deploy', 2))],
    [
      'a streak of different failures',
      'consecutive-tool-failures',
      (s) => addFailedCall(addFailedCall(addFailedCall(addFailedCall(useStepPerCall(s))))),
    ],
    ['a file that is read repeatedly', 'duplicate-tool-call', (s) => repeatTimes(20, () => readSourceFile(s))],
    ['a loop of ten calls', 'duplicate-tool-call', (s) => repeatTimes(100, (n) => s.bash(`cat file${n % 10}`))],
    [
      'a loop of ten echoes',
      'duplicate-tool-call',
      (s) => repeatTimes(100, (n) => s.tool('bash', { command: `echo ${n % 10}` }, `${n % 10}`)),
    ],
  ])('%s', (_, rule, body) =>
    expect(getWarnings(createSingleTurnSession(body))).toEqual({ live: [rule], active: [rule] }),
  )

  it('but two loops raise two live warnings', () => {
    const session = createSingleTurnSession((s) =>
      repeatTimes(19, (n) => (n === 9 ? editFile(s) : s.bash(n < 9 ? 'ls' : 'pwd'))),
    )
    const rule = 'duplicate-tool-call'
    expect(getWarnings(session)).toEqual({ live: [rule, rule], active: [rule] })
  })
})

describe('a warning after the agent has recovered', () => {
  const addStreak = (s, length) => repeatTimes(length, () => addFailedCall(s))
  const addLoop = (s, length) => repeatTimes(length, () => s.bash('ls'))
  const addInterleavedLoop = (s, length) => repeatTimes(length, () => addUniqueCall(s).bash('ls'))

  it.each([
    ['consecutive-tool-failures', 8, false, addStreak, addUniqueCall],
    ['consecutive-tool-failures', 9, true, addStreak, addUniqueCall],
    ['duplicate-tool-call', 8, false, addLoop, editFile],
    ['duplicate-tool-call', 8, false, addLoop, addUniqueCall],
    ['duplicate-tool-call', 3, true, addLoop, () => {}],
    ['duplicate-tool-call', 3, false, addInterleavedLoop, () => {}],
    ['duplicate-tool-call', 12, false, addInterleavedLoop, () => {}],
    ['duplicate-tool-call', 9, true, addLoop, editFile],
  ])('%s of %i calls remains active: %s', (rule, length, isActive, addCalls, recover) => {
    const session = createSingleTurnSession((s) => {
      addCalls(useStepPerCall(s), length)
      recover(s)
    })
    expect(getWarnings(session)).toEqual({ live: [rule], active: isActive ? [rule] : [] })
  })
})

it('has no warning for a command that polls a changing status', () => {
  const session = createSingleTurnSession((s) =>
    repeatTimes(9, (n) => s.tool('bash', { command: 'deploy status' }, 'abcdefghi'.slice(n))),
  )
  expect(getWarnings(session)).toEqual({ live: [], active: [] })
})

describe('work that needs no attention', () => {
  const failTest = (s) => s.bash('pytest', 1)
  const callRepeatedly = (count, getResult) => (s) =>
    repeatTimes(count, (index) => s.tool('mcp__ui__press', { key: 'Tab' }, getResult(index)))

  it.each([
    ['a build of a scratch file', [], (s) => s.bash('cd /tmp/try && gcc a.c', 1).bash('gcc /tmp/b.c', 1)],
    [
      'a solution build after a project failed',
      [],
      (s) => s.bash('dotnet build a/a.csproj', 1).bash('dotnet build all.sln'),
    ],
    ['a pass by another runner after a failed chain', [], (s) => s.bash('turbo lint build', 1).bash('npm run lint')],
    ['a failed test within a failed suite', ['verification-failed'], (s) => failTest(s).bash('pytest a.py', 1)],
    [
      'the deletion of a copied test',
      [],
      (s) => failTest(s.bash('cp /tmp/a.py test_b.py')).bash('rm test_b.py').bash('pytest'),
    ],
    [
      'a test file that a program split',
      [],
      (s) => failTest(s).bash(`python -c "open('test_b.py', 'w')"`).bash('rm test_a.py').bash('pytest'),
    ],
    [
      'a test file whose tests were moved before the failure',
      [],
      (s) => failTest(s.bash('cp /tmp/a.py test_b.py')).bash('rm test_a.py').bash('pytest'),
    ],
    ['the deletion of build output', [], (s) => s.bash('rm -rf /srv/other/target')],
    ['a deletion in a new directory', [], (s) => s.bash('mkdir -p ~/data/trial').bash('rm -rf ~/data/trial/a')],
    [
      'a poll inside one program',
      [],
      (s) => runProgram(s, (s) => repeatTimes(9, () => s.nested('bash', { command: 'ls' }))),
    ],
    ['polling for CI results', [], (s) => repeatTimes(4, () => s.bash('gh pr checks 7'))],
    ['a search for an authentication URL', [], (s) => s.bash('grep AUTH_URL .env')],
    [
      'loops of one tool over two files',
      ['duplicate-tool-call'],
      (s) => ['a.ts', 'b.ts'].map((path) => repeatTimes(3, (index) => readSourceFile(index ? s : editFile(s), path))),
    ],
    ['four key presses', [], callRepeatedly(4, () => 'ok')],
    ['a remote call whose result changes', [], callRepeatedly(7, (index) => `step ${index}`)],
    ['six remote calls with one result', ['duplicate-tool-call'], callRepeatedly(6, () => 'ok')],
  ])('%s raises the warnings %j', (_, expected, body) => {
    expect(getWarnings(createSingleTurnSession(body)).active).toEqual(expected)
  })
})
