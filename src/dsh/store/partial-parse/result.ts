// Partial parsing of a successful tool result. Its UI metadata repeats the result as many small objects, and is needed
// only if it contains a diff.
import type { UnknownRecord } from '../../../util/type-guards.ts'
import { parseEvent } from '../../adapter.ts'
import { parseRecord } from '../records.ts'
import { APPEND_SUFFIX, CLOSING_BRACES, hasSuffix } from './line.ts'

export const RESULT_PREFIX = Buffer.from('{"type":"tool/result"')

const META_KEY = Buffer.from('},"meta":')
const DIFFS_KEY = Buffer.from('diffs":[')

export function parseWithoutMeta(line: Buffer): UnknownRecord | undefined {
  const metaOffset = hasSuffix(line, APPEND_SUFFIX) ? line.indexOf(META_KEY) : -1
  if (metaOffset < 0 || line.includes(DIFFS_KEY, metaOffset)) return undefined
  const record = parseRecord(line.toString('utf8', 0, metaOffset) + CLOSING_BRACES)
  const event = parseEvent(record)
  return event.kind === 'tool-result' && !event.isError ? record : undefined
}
