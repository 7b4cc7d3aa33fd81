// Partial parsing of a model response: its chunk records (up to format v1), followed by its message.
import { asRecord, type UnknownRecord } from '../../../util/type-guards.ts'
import { findLineEnd } from '../lines.ts'
import { type PartialParseResult, parseRecord } from '../records.ts'
import { APPEND_SUFFIX, CLOSING_BRACES, hasBytesAt, hasSuffix } from './line.ts'

const TYPE_PREFIXES = ['assistant/', 'text-chunks', 'reasoning-chunks', 'tool-call-chunks'].map((type) =>
  Buffer.from(`{"type":"${type}`),
)

/** A prefix length that is sufficient to match `RESPONSE_LINE_PATTERN` and `CONTENT_PREFIX`. */
const PREFIX_BYTES = 176

const RESPONSE_LINE_PATTERN = new RegExp(
  [
    '^{"type":"(?:(text|reasoning|tool-call)-chunks|assistant/(?:chunk|(message)))","seq0?":\\d+,"time0?":(\\d+),',
    '"data":{("turn":\\d+,"step":\\d+),(?:"chunk":{"type":"(?:(block-start|block-end|[a-z-]+-delta)"',
    '|(usage"|finish","reason":{"kind":"(?:stop|tool-calls)")))?',
  ].join(''),
)

const CONTENT_PREFIX = '"message":{"role":"assistant","content":['
const CONTENT_SUFFIX = Buffer.from('],"source":{"kind":"model"')
const REASONING_PREFIX = Buffer.from('{"type":"reasoning"')
const BLOCK_SEPARATOR = Buffer.from('},{"type":"')
const STREAM_KEY = Buffer.from('},"stream":[')
const SOURCE_SEQS_KEY = Buffer.from('}},"sourceEventSeqs":[')
const TRAILING_ARRAY_SUFFIX = Buffer.from(`]}${APPEND_SUFFIX}`)

/** A stream has one usage record and one finish record. This limit keeps the scan linear if it has more. */
const MAX_TOTAL_RECORDS = 2

interface RecordPrefix {
  /** `total`: a usage record, or a successful finish record. */
  kind: 'text' | 'total' | 'message' | 'other'
  time: number
  step: string | undefined
  /** For a message with the standard layout: the offset of its content in the line. */
  contentStart: number | undefined
}

export function mayBeResponse(bytes: Buffer, start: number): boolean {
  for (const prefix of TYPE_PREFIXES) if (hasBytesAt(bytes, start, prefix)) return true
  return false
}

function parseRecordPrefix(bytes: Buffer, start: number): RecordPrefix | undefined {
  const prefix = bytes.toString('latin1', start, start + PREFIX_BYTES)
  const match = RESPONSE_LINE_PATTERN.exec(prefix)
  if (!match) return undefined
  const [matchedText, packed, message, time, step, text, total] = match
  return {
    kind: message ? 'message' : total ? 'total' : packed || text ? 'text' : 'other',
    time: Number(time),
    step,
    contentStart:
      message && prefix.startsWith(CONTENT_PREFIX, matchedText.length)
        ? matchedText.length + CONTENT_PREFIX.length
        : undefined,
  }
}

/**
 * Skips streamed text records: a report needs only their timestamp, and the next record of the step has a later one.
 * Also skips the usage, finish and last records of the stream if a complete message follows. `lineEnd` is the end of
 * the line at `start`.
 */
export function parsePartialResponse(
  bytes: Buffer,
  start: number,
  lineEnd: number,
  retainsContent: boolean,
): PartialParseResult | undefined {
  let offset = start
  let firstRequiredOffset: number | undefined
  for (let record = parseRecordPrefix(bytes, start), totalRecordCount = 0; record;) {
    const end = offset === start ? lineEnd : findLineEnd(bytes, offset)
    const message =
      record.contentStart && parseWithoutStream(bytes.subarray(offset, end), record.contentStart, retainsContent)
    if (message) return { record: message, end }
    if (
      record.kind === 'message' ||
      record.kind === 'other' ||
      (record.kind === 'total' && ++totalRecordCount > MAX_TOTAL_RECORDS)
    )
      break
    const next = parseRecordPrefix(bytes, end)
    if (!next || next.step !== record.step || next.time < record.time) break
    if (record.kind === 'total' || next.kind === 'message') firstRequiredOffset ??= offset
    record = next
    offset = end
  }
  const end = firstRequiredOffset ?? offset
  return end > start ? { end } : undefined
}

/** The audit detects reasoning-only replies, and needs their stream for the finish reason. */
function isOnlyReasoning(line: Buffer, contentStart: number, contentEnd: number): boolean {
  if (!hasBytesAt(line, contentStart, REASONING_PREFIX)) return false
  const separatorOffset = line.indexOf(BLOCK_SEPARATOR, contentStart)
  return separatorOffset < 0 || separatorOffset > contentEnd
}

function parseWithoutStream(line: Buffer, contentStart: number, retainsContent: boolean): UnknownRecord | undefined {
  const contentEnd = hasSuffix(line, APPEND_SUFFIX) ? line.indexOf(CONTENT_SUFFIX, contentStart) : -1
  if (contentEnd < 0 || isOnlyReasoning(line, contentStart, contentEnd)) return undefined
  const trailerOffset = line.indexOf(hasSuffix(line, TRAILING_ARRAY_SUFFIX) ? STREAM_KEY : SOURCE_SEQS_KEY, contentEnd)
  if (trailerOffset < 0) return undefined
  const json = retainsContent
    ? line.toString('utf8', 0, trailerOffset)
    : line.toString('utf8', 0, contentStart) + line.toString('utf8', contentEnd, trailerOffset)
  const record = parseRecord(json + CLOSING_BRACES)
  // Without `usage`, or if `interrupted`, the stream may be needed to determine token usage.
  const { usage, interrupted } = asRecord(record?.data)
  return usage && !interrupted ? record : undefined
}
