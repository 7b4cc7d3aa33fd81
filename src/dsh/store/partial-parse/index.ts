// Partial parsing. A log stores each model response three times, and many tool results twice. What a report does not
// need is removed before parsing. Quotes inside JSON strings are always escaped, so a byte search finds a key, and a
// cut at the wrong depth fails to parse. A line that does not have dsh's layout is parsed in full.
import type { ParseMode } from '../../source.ts'
import type { PartialParser } from '../records.ts'
import { hasBytesAt } from './line.ts'
import { mayBeResponse, parsePartialResponse } from './response.ts'
import { parseWithoutMeta, RESULT_PREFIX } from './result.ts'

export function createPartialParser(parseMode: ParseMode): PartialParser | undefined {
  if (parseMode === 'whole') return undefined
  return (bytes, start, end, verified) => {
    // Only a checksum can show that the skipped bytes are valid.
    if (!verified) return undefined
    if (mayBeResponse(bytes, start)) return parsePartialResponse(bytes, start, end, parseMode === 'content')
    const record = hasBytesAt(bytes, start, RESULT_PREFIX) ? parseWithoutMeta(bytes.subarray(start, end)) : undefined
    return record && { record, end }
  }
}
