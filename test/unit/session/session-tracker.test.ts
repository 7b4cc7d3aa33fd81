import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseEvent } from '../../../src/dsh/adapter.ts'
import { SessionTracker } from '../../../src/session/session-tracker.ts'
import { MAX_OPEN_CALLS } from '../../../src/session/tool-calls.ts'
import { malformedEvents } from '../malformed-events.ts'
import { createSessionBuilder, FORMATS } from '../session-builder.ts'

function trackEvents(events) {
  const activities = []
  const tracker = new SessionTracker((activity) => activities.push(activity), { shellTools: ['bash'] })
  for (const event of events.map(parseEvent)) if (event.kind !== 'skipped') tracker.pushEvent(event)
  tracker.close()
  const getPayloads = (type) =>
    activities
      .filter((activity) => activity.type === type)
      .map((activity) => activity.call ?? activity.skill ?? activity.turn)
  return { activities, getPayloads }
}

const sumValues = (values) => values.reduce((total, value) => total + value, 0)
const sumInputTokens = (calls) => sumValues(calls.map(({ usage }) => usage?.input ?? 0))

const stepArbitrary = fc.record({
  failures: fc.array(fc.nat(50), { maxLength: 2 }),
  input: fc.nat(1000),
  exits: fc.array(fc.nat(2), { maxLength: 3 }),
  pause: fc.integer({ min: -5000, max: 5000 }),
})
const turnsArbitrary = fc.array(fc.array(stepArbitrary, { maxLength: 3 }), { minLength: 1, maxLength: 3 })

function buildEvents(format, plan) {
  const session = createSessionBuilder(format)
  for (const steps of plan) {
    session.startTurn()
    for (const { failures, input, exits, pause } of steps) {
      session.startStep()
      for (const inputTokens of failures)
        session.failedRequest('SERVER', { inputTokens, outputTokens: 0 }).retry('SERVER')
      session.wait(pause).reply({ inputTokens: input, outputTokens: 1 })
      for (const exit of exits) session.bash('make', exit)
      session.endStep()
    }
    session.endTurn()
  }
  return session.events
}

test('every format produces the expected counts and the same times', async () => {
  await fc.assert(
    fc.property(turnsArbitrary, (plan) => {
      const steps = plan.flat()
      const timingsByFormat = FORMATS.map((format) => {
        const { getPayloads } = trackEvents(buildEvents(format, plan))
        const requests = getPayloads('model-call-ended')
        expect(getPayloads('turn-ended')).toHaveLength(plan.length)
        expect(requests).toHaveLength(sumValues(steps.map(({ failures }) => failures.length + 1)))
        expect(sumInputTokens(requests)).toBe(sumValues(steps.flatMap(({ failures, input }) => [...failures, input])))
        expect(getPayloads('tool-ended').map(({ shell }) => shell.code)).toEqual(steps.flatMap(({ exits }) => exits))
        return requests.map(({ start, firstOutputAt, attempt }) => [start, firstOutputAt, attempt])
      })
      for (const timings of timingsByFormat) expect(timings).toEqual(timingsByFormat[0])
    }),
    { seed: 1, numRuns: 100 },
  )
})

test('every attempt is one request, whether it failed, was discarded or has no finish', async () => {
  const addAttemptByKind = {
    server: (s, usage) => s.failedRequest('SERVER', usage).retry('SERVER'),
    discarded: (s, usage) => s.discardedRequest(usage),
    unobserved: (s, usage) => s.log('assistant/attempt', { ...s.stepRef, ...s.stream([{ type: 'usage', usage }]) }),
  }
  const attemptArbitrary = fc.tuple(fc.constantFrom(...Object.keys(addAttemptByKind)), fc.nat(1000), fc.boolean())
  await fc.assert(
    fc.property(fc.array(attemptArbitrary, { maxLength: 5 }), (attempts) => {
      const session = createSessionBuilder().startTurn().startStep()
      const expected = []
      for (const [index, [kind, inputTokens, compacts]] of attempts.entries()) {
        addAttemptByKind[kind](session, { inputTokens, outputTokens: 1 })
        expected.push([index + 1, inputTokens, kind === 'discarded' ? undefined : kind])
        if (compacts) session.compaction()
      }
      const requests = trackEvents(session.reply().endStep().endTurn().events).getPayloads('model-call-ended')
      const { compaction = [], undefined: turnRequests } = Object.groupBy(requests, ({ purpose }) => purpose)
      expect(compaction).toHaveLength(attempts.filter(([, , compacts]) => compacts).length)
      expect(turnRequests.map(({ attempt, usage, errorType }) => [attempt, usage.input, errorType])).toEqual([
        ...expected,
        [attempts.length + 1, 100, undefined],
      ])
      for (const [index, { start }] of turnRequests.entries())
        expect(start).toBeGreaterThanOrEqual(turnRequests[index - 1]?.end ?? 0)
    }),
    { seed: 4, numRuns: 200 },
  )
})

test("a call's run time excludes the time in which any of its nested calls waited for an approval", async () => {
  // Each entry advances the clock, then requests or decides the approval with that index.
  const changesArbitrary = fc.array(fc.tuple(fc.nat(5000), fc.nat(2)), { maxLength: 8 })
  await fc.assert(
    fc.property(changesArbitrary, (changes) => {
      const session = createSessionBuilder().startTurn().startStep().reply().call('run_code')
      for (const index of [0, 1, 2])
        session.log('tool/ptc-dispatch-start', { parentCallId: session.callId, subCallId: `${index}`, name: 'bash' })
      const pendingIds = new Set()
      let expectedRunMs = 30
      for (const [elapsedMs, index] of changes) {
        const id = `${index}`
        if (pendingIds.size === 0) expectedRunMs += elapsedMs + 10
        session.wait(elapsedMs)
        if (pendingIds.delete(id)) session.log('approval/decided', { id, outcome: 'allowed-once' })
        else {
          pendingIds.add(id)
          session.log('approval/asked', { id, callId: id })
        }
      }
      if (pendingIds.size === 0) expectedRunMs += 10
      const calls = trackEvents(session.result().events).getPayloads('tool-ended')
      expect(calls.at(-1)).toMatchObject({ name: 'run_code', runMs: expectedRunMs })
      for (const { start, end, runMs, approvalMs = 0 } of calls) expect(runMs + approvalMs).toBe(end - start)
    }),
    { seed: 5, numRuns: 200 },
  )
})

test("a request and its turn have the provider's status, request id and message", () => {
  const failure = { code: 'AUTH', message: 'bad key', status: 401, requestId: 'second' }
  const session = createSessionBuilder().startTurn()
  for (const finish of [{ reason: { kind: 'max-tokens' }, requestId: 'first' }, { reason: { kind: 'error', failure } }])
    session.step((s) => s.log('assistant/attempt', { ...s.stepRef, ...s.stream([{ type: 'finish', ...finish }]) }))
  const { getPayloads } = trackEvents(session.endTurn({ kind: 'error', error: failure }).events)
  expect(getPayloads('model-call-ended')).toMatchObject([
    { requestId: 'first', status: undefined, errorMessage: undefined },
    { requestId: 'second', status: 401, errorMessage: 'bad key' },
  ])
  expect(getPayloads('turn-ended')[0].error).toEqual({
    type: 'auth',
    message: 'bad key',
    status: 401,
    requestId: 'second',
  })
})

test.each([
  ['apply_patch', 'Error', 'FS_PATCH_MISMATCH', 'edit_rejected'],
  ['grep', 'Error', 'SEARCH_INVALID_PATTERN', 'invalid_arguments'],
  ['send_message', 'Error', 'NOT_RESUMABLE', 'not_found'],
  ['cua', 'Error', 'APP_ACCESS_TIMED_OUT', 'timeout'],
  ['bash', 'Error', 'JOB_LIMIT_REACHED', 'denied'],
  ['bash', 'Error', 'HOOK_BLOCKED', 'denied'],
  ['bash', 'Error', 'AUTO_REVIEW_USER_REJECTED', 'denied'],
  ['schedule_create', '{"code":"not_future","message":"x"}', undefined, 'invalid_arguments'],
  ['schedule_edit', '{"code":"schedule_not_found"}', undefined, 'not_found'],
  ['schedule_create', '{"id":"s","prompt":"{\\"code\\":\\"x\\"}"}', undefined, undefined],
  ['read', '{"code":"not_future"}', undefined, undefined],
])('%s with the result %s and the code %s has the error type %s', (tool, output, code, errorType) => {
  const { events } = createSessionBuilder().startTurn().startStep().reply().tool(tool, {}, output, { code })
  expect(trackEvents(events).getPayloads('tool-ended')).toMatchObject([{ errorType }])
})

test.each(['session-auto-resume', 'retry'])('a message from the source %s is a prompt', (kind) => {
  const { activities } = trackEvents(createSessionBuilder().startTurn('continue', { kind }).startStep().events)
  expect(activities).toContainEqual({ type: 'prompted', content: [{ type: 'text', text: 'continue' }] })
})

test('two trackers that split a session count each request and call once', async () => {
  await fc.assert(
    fc.property(turnsArbitrary, fc.constantFrom(2, 3, 4), fc.nat(), (plan, format, offset) => {
      const events = buildEvents(format, plan)
      const splitIndex = offset % events.length
      const unsplit = trackEvents(events)
      const getSplitPayloads = (type) =>
        [events.slice(0, splitIndex), events.slice(splitIndex)].flatMap((part) => trackEvents(part).getPayloads(type))
      for (const type of ['turn-ended', 'step-ended', 'tool-ended'])
        expect(getSplitPayloads(type)).toHaveLength(unsplit.getPayloads(type).length)
      expect(sumInputTokens(getSplitPayloads('model-call-ended'))).toBe(
        sumInputTokens(unsplit.getPayloads('model-call-ended')),
      )
    }),
    { seed: 2, numRuns: 200 },
  )
})

test('for any events, every operation ends exactly once, and never before it starts', async () => {
  await fc.assert(
    fc.property(malformedEvents, (events) => {
      const { getPayloads } = trackEvents(events)
      for (const kind of ['tool', 'skill']) {
        const ended = getPayloads(`${kind}-ended`)
        expect(ended).toHaveLength(getPayloads(`${kind}-started`).length)
        expect(new Set(ended)).toEqual(new Set(getPayloads(`${kind}-started`)))
      }
      expect(getPayloads('turn-ended')).toHaveLength(getPayloads('turn-started').length)
      for (const { start = 0, end } of ['tool', 'skill', 'turn', 'model-call'].flatMap((kind) =>
        getPayloads(`${kind}-ended`),
      )) {
        expect(Number.isFinite(end) && end >= start).toBe(true)
      }
    }),
    { seed: 3, numRuns: 500 },
  )
})

test('close() ends child operations first, all as unobserved', () => {
  const session = createSessionBuilder().startTurn().startStep().injectSkill('plan').reply().call('run_code')
  session.log('tool/ptc-dispatch-start', { parentCallId: session.callId, subCallId: 'sub', name: 'bash' }).approval()
  const ends = trackEvents(session.events)
    .activities.filter(({ type }) => type !== 'worked')
    .slice(-5)
  expect(ends.map(({ type, call }) => call?.name ?? type)).toEqual([
    'approval-ended',
    'bash',
    'run_code',
    'skill-ended',
    'turn-ended',
  ])
  expect(ends.map(({ outcome, call, skill, turn }) => outcome ?? skill?.outcome ?? (call ?? turn).errorType)).toEqual(
    Array(5).fill('unobserved'),
  )
})

test('an abort just after a failed request does not count its usage again', () => {
  const usage = { inputTokens: 9, outputTokens: 1 }
  const session = createSessionBuilder(0).startTurn().startStep().failedRequest('SERVER', usage)
  session.log('assistant/message', { ...session.stepRef, message: { content: [] }, usage, interrupted: true })
  const requests = trackEvents(session.endStep().endTurn({ kind: 'aborted' }).events).getPayloads('model-call-ended')
  expect(sumInputTokens(requests)).toBe(9)
  expect(requests.filter(({ start }) => start !== undefined)).toHaveLength(1)
})

test('a packed row uses the time of its first non-empty fragment', () => {
  const session = createSessionBuilder(0).startTurn().startStep()
  const time0 = session.time + 100
  session.events.push({
    type: 'text-chunks',
    seq0: 9,
    time0,
    data: { ...session.stepRef, dt: [5, 7], texts: ['', '', 'a'] },
  })
  expect(trackEvents(session.wait(1000).reply().events).getPayloads('model-call-ended')[0].firstOutputAt).toBe(
    time0 + 12,
  )
})

test('calls that share an id are matched to results in order', () => {
  const session = createSessionBuilder()
    .startTurn()
    .startStep()
    .reply()
    .call('read', {}, 'x')
    .call('bash', {}, 'x')
    .result()
    .result('[exit code: 1]')
  expect(trackEvents(session.events).getPayloads('tool-ended')).toMatchObject([
    { name: 'read', repeat: 0, errorType: undefined },
    { name: 'bash', repeat: 1, errorType: 'nonzero_exit' },
  ])
})

test('calls without results are bounded, and each still ends', () => {
  const session = createSessionBuilder().startTurn().startStep()
  for (let index = 0; index < MAX_OPEN_CALLS + 5; index++) session.call('read')
  const { activities, getPayloads } = trackEvents(session.events)
  expect(activities.findIndex(({ type }) => type === 'tool-ended')).toBe(MAX_OPEN_CALLS + 2)
  expect(getPayloads('tool-ended')).toHaveLength(MAX_OPEN_CALLS + 5)
})

test('an unclosed turn ends at its last activity, not when the next turn starts', () => {
  const session = createSessionBuilder(0)
    .startTurn()
    .step(() => {})
  const stoppedAt = session.time
  const [turn] = trackEvents(session.wait(3_600_000).turn((s) => s.step((s) => s.reply())).events).getPayloads(
    'turn-ended',
  )
  expect(turn).toMatchObject({ end: stoppedAt, errorType: 'unobserved' })
})

test.each([
  ['in mid-step', (s) => s.endStep().endTurn({ kind: 'forked' })],
  ['between turns', (s) => s],
])('a fork created %s counts only its own steps', (_, closeParentTurn) => {
  const fork = closeParentTurn(createSessionBuilder().log('session/end-seed', { inherited: true }))
  const { activities } = trackEvents(fork.turn((s) => s.step((s) => s.reply())).events)
  expect(activities.filter(({ type }) => type === 'step-ended')).toEqual([{ type: 'step-ended', turn: 1, step: 1 }])
})

test('a command that a user stops is aborted, not failed', () => {
  const stopped = 'x\n[stopped: by the user]\n[killed by signal: SIGTERM]'
  const { events } = createSessionBuilder().turn((s) =>
    s.step((s) => s.reply().tool('bash', { command: 'make' }, stopped)),
  )
  expect(trackEvents(events).getPayloads('tool-ended')).toMatchObject([{ errorType: 'aborted' }])
})
