// Helpers that inspect a log line without decoding it.

/** The suffix of an appended event. An event that rewrites an earlier one has another suffix and is never truncated. */
export const APPEND_SUFFIX = Buffer.from(',"surfaceOp":"append"}\n')

/** Closes a line truncated inside a member of `data`: that member, `data` and the record. */
export const CLOSING_BRACES = '}}}'

/** For a few bytes, this loop is faster than a call of `Buffer.compare`. */
export function hasBytesAt(bytes: Buffer, offset: number, expected: Buffer): boolean {
  if (offset < 0 || offset + expected.length > bytes.length) return false
  for (let index = expected.length - 1; index >= 0; index--) if (bytes[offset + index] !== expected[index]) return false
  return true
}

export const hasSuffix = (line: Buffer, suffix: Buffer) => hasBytesAt(line, line.length - suffix.length, suffix)
