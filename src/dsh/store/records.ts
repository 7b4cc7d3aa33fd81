// Parses log lines into records, and counts unreadable lines and frames.
import type { UnknownRecord } from '../../util/type-guards.ts'
import { type CorruptionStats, createEmptyCorruptionStats } from '../source.ts'
import type { LogInput } from './buffered-file-reader.ts'
import type { TextChunk } from './chunks.ts'
import { StoreError } from './errors.ts'
import type { LogReadLimits } from './limits.ts'
import { findLineEnd, NEWLINE, readFileLines } from './lines.ts'

/** The records of a small batch are garbage before the next young-generation collection, which would copy them. */
const MAX_BATCH_RECORDS = 32

/** The lines up to offset `end` produce `record`, or no record. */
export interface PartialParseResult {
  record?: UnknownRecord
  end: number
}

/**
 * Parses the line from `start` to `end`, and possibly later lines, at lower cost than a full parse. Returns `undefined`
 * to request a full parse. `verified` indicates that a checksum covered the bytes.
 */
export type PartialParser = (
  bytes: Buffer,
  start: number,
  end: number,
  verified: boolean,
) => PartialParseResult | undefined

/** Yields the records of `log` in batches, starting with its header. A batch may be empty. */
export function* readLogRecords(
  log: LogInput,
  limits: LogReadLimits,
  corruption = createEmptyCorruptionStats(),
  partialParser?: PartialParser,
): Generator<UnknownRecord[]> {
  for (const chunk of readFileLines(log, limits)) {
    if (chunk === 'corrupt') corruption.corruptFrames++
    if (chunk === 'torn') corruption.tornTail = true
    if (typeof chunk === 'string') {
      yield []
      continue
    }
    for (let offset = 0; offset < chunk.bytes.length;) {
      const records: UnknownRecord[] = []
      offset = parseBatch(chunk, offset, records, corruption, partialParser)
      if (corruption.badLines > limits.badLines)
        throw new StoreError(`${log.path} has more than ${limits.badLines} lines that are not JSON objects`)
      yield records
    }
  }
}

/** Appends the records from offset `start` on to `records`. Returns the offset of the next batch. */
function parseBatch(
  { bytes, verified }: TextChunk,
  start: number,
  records: UnknownRecord[],
  corruption: CorruptionStats,
  partialParser?: PartialParser,
): number {
  for (let end = start + 1; start < bytes.length && records.length < MAX_BATCH_RECORDS; start = end++) {
    if (bytes[start] === NEWLINE) continue
    end = findLineEnd(bytes, start)
    const partialResult = partialParser?.(bytes, start, end, verified)
    if (partialResult) {
      end = partialResult.end
      if (partialResult.record) records.push(partialResult.record)
      continue
    }
    // `trim()` also removes a byte order mark.
    const line = bytes.toString('utf8', start, end).trim()
    if (line === '') continue
    const record = parseRecord(line)
    if (record) records.push(record)
    else if (bytes[end - 1] === NEWLINE) corruption.badLines++
    else corruption.tornTail = true
  }
  return start
}

export function parseRecord(line: string): UnknownRecord | undefined {
  if (!line.startsWith('{')) return undefined
  try {
    return JSON.parse(line)
  } catch {
    return undefined
  }
}
