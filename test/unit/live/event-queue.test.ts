import { setTimeout } from 'node:timers/promises'
import * as fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { EventQueue, MAX_QUEUE_LENGTH } from '../../../src/live/event-queue.ts'

/** Replaces the timers and the clock. Processing an entry advances the clock by its `costMs`. */
function mockEventLoop() {
  const loop = { utilization: 0, workMs: 0 }
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout', 'setImmediate', 'clearImmediate'], now: 0 })
  vi.stubGlobal('performance', { now: () => Date.now() + loop.workMs, eventLoopUtilization: () => loop })
  onTestFinished(() => {
    vi.useRealTimers()
    vi.unstubAllGlobals()
  })
  return loop
}

function createQueue(loop) {
  const processedIds = []
  let pushedCount = 0
  const push = (count, options = {}) => {
    for (let index = 0; index < count; index++) queue.push({ id: pushedCount++, ...options })
  }
  const queue = new EventQueue(({ id, costMs = 0, isReentrant }) => {
    if (isReentrant) {
      push(1)
      queue.drain()
    }
    loop.workMs += costMs
    processedIds.push(id)
  })
  return { queue, push, processedIds, getLength: () => pushedCount - processedIds.length }
}

const operationArbitrary = fc.oneof(
  fc.record({
    pushCount: fc.oneof(fc.nat(5), fc.nat(2 * MAX_QUEUE_LENGTH)),
    costMs: fc.constantFrom(0, 0.25, 5),
    isReentrant: fc.boolean(),
  }),
  fc.record({ waitMs: fc.nat(100), utilization: fc.constantFrom(0, 1) }),
  fc.constant({ shouldDrain: true }),
)

test('processes every entry once and in order, within its bound, for any sequence of pushes, waits and drains', async () => {
  const loop = mockEventLoop()
  const property = fc.property(fc.array(operationArbitrary, { maxLength: 8 }), (operations) => {
    const { queue, push, processedIds, getLength } = createQueue(loop)
    for (const { pushCount = 0, waitMs, utilization, shouldDrain, ...options } of operations) {
      push(pushCount, options)
      if (waitMs !== undefined) {
        loop.utilization = utilization
        vi.advanceTimersByTime(waitMs)
      }
      if (shouldDrain) {
        queue.drain()
        expect([getLength(), vi.getTimerCount()]).toEqual([0, 0])
      }
      // A reentrant push cannot process a slice, so only the other pushes are bounded.
      if (!operations.some(({ isReentrant }) => isReentrant)) expect(getLength()).toBeLessThan(MAX_QUEUE_LENGTH)
    }
    while (vi.getTimerCount() > 0) vi.runOnlyPendingTimers()
    expect(getLength()).toBe(0)
    expect(processedIds.findIndex((id, index) => id !== index)).toBe(-1)
  })
  await fc.assert(property, { seed: 21, numRuns: 60 })
})

test('processes nothing in push, then 2 ms in each iteration of an idle event loop', () => {
  const { push, processedIds } = createQueue(mockEventLoop())
  push(10, { costMs: 0.5 })
  const processedCounts = [processedIds.length]
  while (vi.getTimerCount() > 0) {
    vi.runOnlyPendingTimers()
    processedCounts.push(processedIds.length)
  }
  expect(processedCounts).toEqual([0, 4, 8, 10])
})

test('waits for a busy event loop for at most two seconds, or until the queue is a quarter full', () => {
  const loop = mockEventLoop()
  const { push, getLength } = createQueue(loop)
  loop.utilization = 1
  push(1)
  vi.advanceTimersByTime(1999)
  expect(getLength()).toBe(1)
  vi.advanceTimersByTime(1)
  expect(getLength()).toBe(0)
  push(MAX_QUEUE_LENGTH / 4)
  expect(getLength()).toBe(MAX_QUEUE_LENGTH / 4)
  vi.advanceTimersByTime(0)
  expect(getLength()).toBe(0)
})

test('replaces the last queued entry with one that supersedes it, but no earlier or processed entry', () => {
  const processedIds = []
  const queue = new EventQueue(
    ({ id }) => processedIds.push(id),
    (entry, previous) => entry.id[0] === previous.id[0],
  )
  for (const id of ['a1', 'a2', 'b1', 'a3', 'a4']) queue.push({ id })
  queue.drain()
  queue.push({ id: 'a5' })
  queue.drain()
  expect(processedIds).toEqual(['a2', 'b1', 'a4', 'a5'])
})

test('runs a preparation in slices before the next entry, and never in a drain', () => {
  const loop = mockEventLoop()
  const calls = []
  function* prepare(id) {
    for (const step of [1, 2]) {
      calls.push(`${id}${step}`)
      loop.workMs += 2
      yield
    }
  }
  const queue = new EventQueue(({ id }) => {
    calls.push(id)
    queue.addPreparation(prepare(id))
  })
  const runSlice = () => {
    vi.runOnlyPendingTimers()
    return calls.splice(0)
  }
  for (const id of ['a', 'b', 'c']) queue.push({ id })
  expect([runSlice(), runSlice(), runSlice()]).toEqual([['a', 'a1'], ['a2'], ['b', 'b1']])
  queue.drain()
  expect([calls.splice(0), vi.getTimerCount()]).toEqual([['c'], 0])
  queue.push({ id: 'd' })
  expect([runSlice(), runSlice(), runSlice(), runSlice()]).toEqual([['b2'], ['d', 'd1'], ['d2'], []])
  expect(vi.getTimerCount()).toBe(0)
})

test('processes an entry on the real event loop without a drain', async () => {
  const { promise, resolve } = Promise.withResolvers()
  new EventQueue(resolve).push({ id: 1 })
  expect(await Promise.race([promise, setTimeout(10_000, 'timeout', { ref: false })])).toEqual({ id: 1 })
})
