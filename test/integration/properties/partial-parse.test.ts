import { join } from 'node:path'
import * as fc from 'fast-check'
import { expect, it, vi } from 'vitest'
import { writeLog } from '../../../bench/logs.ts'
import { SessionLog } from '../../../src/dsh/store/log.ts'
import { createPartialParser } from '../../../src/dsh/store/partial-parse/index.ts'
import { addMaxTokensReply } from '../../unit/audit/helpers.ts'
import { createSessionBuilder } from '../../unit/session-builder.ts'
import { createTempDirectory, createTempFile, writeTestFile } from '../../unit/store/files.ts'
import { createEvent, createHeader, encodeFrame, encodeJsonl, START_TIME } from '../../unit/store/records.ts'
import { buildReportFromLog } from '../../unit/store/reports.ts'

const readRecords = (path, parseMode?) => [...new SessionLog(path).read(parseMode).batches].flat()
const getParsedSize = (path, parseMode?) => JSON.stringify(readRecords(path, parseMode)).length

it.each([0, 4])(
  'skips the responses of a v%i log, retains its tool results, and produces the same report',
  (format) => {
    const path = join(createTempDirectory(), 'log')
    writeLog(path, format, 100)
    const readMessages = (expectedType, parseMode?) =>
      readRecords(path, parseMode).flatMap(({ type, data }) =>
        type === expectedType ? [[data.message, data.meta?.diffs, data.usage]] : [],
      )
    expect(getParsedSize(path, 'partial')).toBeLessThan(getParsedSize(path) * 0.5)
    expect(getParsedSize(path, 'content')).toBeLessThan(getParsedSize(path) * 0.6)
    expect(readMessages('tool/result', 'partial')).toEqual(readMessages('tool/result'))
    expect(readMessages('assistant/message', 'content')).toEqual(readMessages('assistant/message'))
    expect(buildReportFromLog(path, 'partial')).toEqual(buildReportFromLog(path))
  },
)

it.each([0, 4])('retains the data that the audit needs for a reasoning-only reply in a v%i log', (format) => {
  const session = createSessionBuilder(format).turn((s) => s.step(addMaxTokensReply), { kind: 'max-tokens' })
  if (format === 0) {
    const message = session.events.find(({ type }) => type === 'assistant/message')
    delete message.surfaceOp
    Object.assign(message, { sourceEventSeqs: [1], surfaceOp: 'append' })
  }
  const path = createTempFile(Buffer.concat([encodeFrame([session.header]), encodeFrame(session.events)]))
  expect(buildReportFromLog(path, 'partial').signals[0].id).toBe('no-progress:reasoning')
})

it('counts an invalid line without a checksum, regardless of the error position', () => {
  const record = '{"type":"text-chunks","seq0":0,"time0":1,"data":{"turn":1,"step":1,"texts":["a"]}}\n'
  const path = createTempFile(encodeJsonl([createHeader()]) + record.replace('"a"', '"a') + record)
  expect(buildReportFromLog(path, 'partial').execution.dataQuality.badLines).toBe(1)
})

it('counts the tokens of an interrupted retry that is visible only in its stream', () => {
  const stepRef = { turn: 1, step: 1 }
  const usage = { inputTokens: 7, outputTokens: 3 }
  const records = [
    ['step/start', stepRef],
    ['llm/retry', { ...stepRef, failure: { code: 'SERVER' } }],
    ['assistant/chunk', { ...stepRef, chunk: { type: 'text-delta', text: 'a' } }],
    ['assistant/message', { ...stepRef, message: { role: 'assistant', content: [] }, usage, interrupted: true }],
  ].map(([type, data], seq) => createEvent(seq, type, data))
  expect(
    buildReportFromLog(createTempFile(Buffer.concat([encodeFrame([createHeader()]), encodeFrame(records)])), 'partial')
      .tokens,
  ).toMatchObject(usage)
})

it('runs in linear time on a stream of only usage records', () => {
  const usage = { turn: 1, step: 1, chunk: { type: 'usage', usage: { inputTokens: 1, outputTokens: 1 } } }
  const bytes = Buffer.from(encodeJsonl(Array(1000).fill(createEvent(1, 'assistant/chunk', usage))))
  const indexOfSpy = vi.spyOn(bytes, 'indexOf')
  expect(createPartialParser('partial')(bytes, 0, bytes.length / 1000, true)).toBeUndefined()
  expect(indexOfSpy.mock.calls.length).toBeLessThan(5)
})

it('produces the same report for any order of events and keys, and for content that imitates the truncation delimiters', async () => {
  const delimiterLookalike = fc.constantFrom(
    'ok',
    '失败\n[exit code: 1]',
    '],"source":{"kind":"model"},"stream":[},"meta":}},"sourceEventSeqs":[',
    { content: [], source: { kind: 'model', model: 'fake' }, stream: [], meta: 1 },
    { a: { b: {} }, sourceEventSeqs: [] },
  )
  const usage = fc.record({ inputTokens: fc.nat(99), outputTokens: fc.nat(99) })
  const callId = fc.constantFrom('a', 'b')
  const createRareArbitrary = (arbitrary) =>
    fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary })
  const createFrequentArbitrary = (arbitrary) => fc.option(arbitrary, { nil: undefined })
  /** Returns an arbitrary object with keys in dsh's order, or occasionally shuffled. */
  const createObjectArbitrary = (model) => {
    const keys = Object.keys(model)
    const order = createRareArbitrary(fc.shuffledSubarray(keys, { minLength: keys.length }))
    const values = Object.values(model).map((value) => (value instanceof fc.Arbitrary ? value : fc.constant(value)))
    return fc
      .tuple(order, fc.tuple(...values))
      .map(([order = keys, values]) => Object.fromEntries(order.map((key) => [key, values[keys.indexOf(key)]])))
  }
  const time = fc.oneof(
    fc.constant(START_TIME + 500),
    fc.nat(1000).map((offset) => START_TIME + offset),
  )
  const stepRef = { turn: 1, step: fc.constantFrom(1, 1, 1, 2) }
  const createRecordArbitrary = (type, data, rest = {}) =>
    createObjectArbitrary({ type, seq: 1, time, data: createObjectArbitrary(data), ...rest })
  const surfaceOp = fc.constantFrom('append', 'append', 'append', { op: 'replace' })
  const chunk = fc.oneof(
    createObjectArbitrary({ type: 'usage', usage }),
    createObjectArbitrary({
      type: 'finish',
      reason: createObjectArbitrary({ kind: fc.constantFrom('stop', 'error') }),
    }),
    createObjectArbitrary({
      type: fc.constantFrom('block-start', 'block-end', 'text-delta'),
      text: delimiterLookalike,
    }),
  )
  const blocks = fc.array(createObjectArbitrary({ type: 'text', text: delimiterLookalike }), { maxLength: 2 })
  const source = createObjectArbitrary({
    kind: 'model',
    model: fc.constantFrom('flash', 'pro'),
    replayState: createRareArbitrary(delimiterLookalike),
  })
  const message = {
    ...stepRef,
    message: createObjectArbitrary({ role: 'assistant', content: blocks, source }),
    usage: createFrequentArbitrary(usage),
  }
  const interrupted = createRareArbitrary(fc.constant(true))
  const stream = fc.array(createObjectArbitrary({ type: 'chunk', time, chunk }), { maxLength: 3 })
  const result = createObjectArbitrary({
    role: 'tool',
    source: createObjectArbitrary({ callId }),
    content: blocks,
    isError: fc.boolean(),
  })
  const records = fc.oneof(
    createRecordArbitrary('turn/start', { turn: 1 }),
    createRecordArbitrary('step/start', stepRef),
    createRecordArbitrary('step/end', stepRef),
    createRecordArbitrary('llm/retry', { ...stepRef, failure: { code: 'SERVER' } }),
    createRecordArbitrary('assistant/chunk', { ...stepRef, chunk }),
    createObjectArbitrary({
      type: 'text-chunks',
      seq0: 1,
      time0: time,
      data: createObjectArbitrary({ ...stepRef, dt: [1], texts: ['a', 'b'] }),
    }),
    createRecordArbitrary('assistant/message', { ...message, interrupted }, { sourceEventSeqs: [1], surfaceOp }),
    createRecordArbitrary('assistant/message', { ...message, interrupted, stream }, { surfaceOp }),
    createRecordArbitrary('tool/call', { ...stepRef, callId, name: 'bash', arguments: '{"command":"npm test"}' }),
    createRecordArbitrary(
      'tool/result',
      {
        ...stepRef,
        message: result,
        error: createRareArbitrary(createObjectArbitrary({ code: 'ABORTED' })),
        meta: createFrequentArbitrary(delimiterLookalike),
      },
      { surfaceOp },
    ),
  )
  const response = fc
    .tuple(
      fc.array(createRecordArbitrary('assistant/chunk', { ...stepRef, chunk }), { maxLength: 5 }),
      createRecordArbitrary('assistant/message', { ...message, interrupted }, { sourceEventSeqs: [1], surfaceOp }),
    )
    .map((parts) => parts.flat())
  const path = join(createTempDirectory(), 'log')
  await fc.assert(
    fc.property(fc.array(fc.oneof(records, records, response), { maxLength: 30, size: 'max' }), (events) => {
      writeTestFile(path, Buffer.concat([encodeFrame([createHeader()]), encodeFrame(events.flat())]))
      const expectedReport = buildReportFromLog(path)
      expect(buildReportFromLog(path, 'partial')).toEqual(expectedReport)
      expect(buildReportFromLog(path, 'content')).toEqual(expectedReport)
    }),
    { seed: 20261121, numRuns: Number(process.env.FUZZ_RUNS ?? 500) },
  )
})
