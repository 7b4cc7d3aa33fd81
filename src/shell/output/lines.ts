// Normalizes a command's output to the form that the runner patterns expect.

import { stripVTControlCharacters } from 'node:util'

export interface NormalizedStream {
  lines: string[]
  /** The lines joined, without those that an `echo` may have printed. */
  text: string
}

export interface NormalizedOutput {
  stdout: NormalizedStream
  stderr: NormalizedStream
  echoedLines: ReadonlySet<string>
  /** The number of stdout lines, or `Infinity` if the start was truncated. */
  lineCount: number
}

/**
 * Operating system commands and character set selection. `stripVTControlCharacters` keeps some of them, and takes
 * quadratic time on unterminated ones.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: this pattern strips control characters
const OTHER_ESCAPES = /\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\(B)/g

/** Some task runners prefix each line with the task name. */
const TASK_NAME_PREFIX = /^(?:\[(?!warn|error|success)[a-z][\w:-]*\]|@[\w.-]+\/[\w.-]+:[a-z][\w:-]*:) /

export const normalizeLine = (line: string) => line.trim().replace(/\s{2,}|[^\S ]/g, ' ')

/** Returns the non-blank segments of each line of `text`. A carriage return separates the segments of a line. */
export const splitNormalizedLines = (text: string): string[][] =>
  stripVTControlCharacters(text.replace(OTHER_ESCAPES, ''))
    .split('\n')
    .slice(0, text === '' || text.endsWith('\n') ? -1 : undefined)
    .map((line) => line.split('\r').flatMap((segment) => normalizeLine(segment).replace(TASK_NAME_PREFIX, '') || []))

export const joinStreams = ({ stdout, stderr }: NormalizedOutput) => `${stdout.text}\n${stderr.text}`

/** `isComplete` is false if lines before `stdout` are missing. */
export function createNormalizedOutput(
  stdout: readonly string[][],
  stderr: readonly string[][],
  isComplete: boolean,
  echoedLines: ReadonlySet<string>,
): NormalizedOutput {
  const createStream = (lines: string[]) => ({ lines, text: lines.filter((line) => !echoedLines.has(line)).join('\n') })
  const lineCount = isComplete ? stdout.length : Infinity
  return { stdout: createStream(stdout.flat()), stderr: createStream(stderr.flat()), echoedLines, lineCount }
}
