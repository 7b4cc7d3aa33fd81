// Parses shell tool results, which report a non-zero exit, a timeout or a denial only in trailing marker lines.

import { getTextHead, getTextTail, type MessageContent } from './content.ts'

export type ShellExitStatus =
  | { kind: 'exited'; code: number }
  | { kind: 'denied'; code?: number }
  /** `stopped`: a user or the model stopped the job. `unknown`: it ended without a status. */
  | { kind: 'timed-out' | 'killed' | 'stopped' | 'background' | 'unknown' }

/** Only the first `HEAD_CHARS` and the last `TAIL_CHARS` characters of the output are read. */
export const HEAD_CHARS = 100
export const TAIL_CHARS = 2048

export const NO_OUTPUT = '(no output)'

/** dsh appends a footer after the markers when it stores long output, and another when it resets a persistent shell. */
const FOOTER_PATTERN =
  /\n\n\((?=[^\n]*Full formatted result stored at: )[^\n]*\)$|\nThe persistent \w+ shell was reset; [^\n]*$/

export const BACKGROUND_START_PATTERN = /^started background job (\S+)$/m
export const MOVED_TO_BACKGROUND_PATTERN = /^\[still running after \d+ms; moved to background job (\S+)\]$/m
const EXIT_PATTERN = /^\[(?:exit code:|shell exited: code|Command finished with exit code) (-?\d+|null)\]$/
const SIGNAL_PATTERN = /^\[(?:shell )?killed by signal: \w+\]$/

/** A footer is the last line, so the rest of `text` is not searched. */
function stripLastFooter(text: string): string {
  const start = Math.max(0, text.lastIndexOf('\n') - 1)
  const footerOffset = text.slice(start).search(FOOTER_PATTERN)
  return footerOffset < 0 ? text : text.slice(0, start + footerOffset)
}

export const stripResultFooter = (tail: string) => stripLastFooter(stripLastFooter(tail))

export function parseShellExitStatus(content: MessageContent): ShellExitStatus {
  const head = getTextHead(content, HEAD_CHARS)
  if (head.startsWith('Your command timed out after ')) return { kind: 'timed-out' }
  const tail = stripResultFooter(getTextTail(content, TAIL_CHARS))
  if (!tail.endsWith(']')) {
    const isBackground = BACKGROUND_START_PATTERN.exec(head)?.index === 0 || MOVED_TO_BACKGROUND_PATTERN.test(tail)
    return isBackground ? { kind: 'background' } : { kind: 'exited', code: 0 }
  }

  // A command can print text that resembles a marker, so match only the last lines, in the order that dsh writes them.
  const lines = tail.split('\n')
  const popMarker = (marker: RegExp) => {
    const match = marker.exec(lines.at(-1) ?? '')
    if (match) lines.pop()
    return match
  }
  if (popMarker(MOVED_TO_BACKGROUND_PATTERN)) return { kind: 'background' }
  if (popMarker(/^\[shell exited\]$/)) return { kind: 'unknown' }
  const exit = popMarker(EXIT_PATTERN)
  const signal = exit ? null : popMarker(SIGNAL_PATTERN)
  const stopped = popMarker(/^\[stopped: .*\]$/)
  if (popMarker(/^\[timed out after \d+ms\]$/)) return { kind: 'timed-out' }
  if (stopped) return { kind: 'stopped' }
  if (signal) return { kind: 'killed' }
  if (exit?.[1] === 'null') return { kind: 'unknown' }
  const code = Number(exit?.[1] ?? 0)
  popMarker(/^\[sandbox: escalation available.*\]$/)
  return popMarker(/^\[sandbox: file access denied under \S+ mode\]$/)
    ? { kind: 'denied', code }
    : { kind: 'exited', code }
}

/** The tail of a command's output, without dsh's markers. */
export interface ShellOutput {
  /** If the start of the output is truncated, this may actually be the tail of stderr. */
  stdout: string
  stderr: string
  /** The output is not truncated. */
  isComplete: boolean
}

const MARKER_PATTERN =
  /^\[(?:exit code:|shell |Command finished |killed by signal:|stopped:|timed out after|sandbox:|status:).*\]$/
const TRUNCATION_PATTERN = /^\[(?:output truncated|some output was dropped).*\]$/
const STDERR_MARKER = '[stderr]'

/** Returns the output tail. Reads no more than partial parsing retains, so that reports and live sessions agree. */
export function parseShellOutput(content: MessageContent): ShellOutput {
  const tail = getTextTail(content, TAIL_CHARS)
  const isTruncated = tail.length === TAIL_CHARS
  const allLines = stripResultFooter(tail).split('\n')
  if (allLines.at(-1) === '') allLines.pop()
  while (MARKER_PATTERN.test(allLines.at(-1) ?? '')) allLines.pop()
  const isEmpty = allLines.length === 1 && (allLines[0] === NO_OUTPUT || allLines[0] === '(no new output)')
  const lines = isEmpty ? [] : allLines.slice(isTruncated ? 1 : 0).filter((line) => !TRUNCATION_PATTERN.test(line))
  const stderrIndex = lines.includes(STDERR_MARKER) ? lines.lastIndexOf(STDERR_MARKER) : lines.length
  const joinLines = (part: string[]) => part.map((line) => `${line}\n`).join('')
  return {
    stdout: joinLines(lines.slice(0, stderrIndex)),
    stderr: joinLines(lines.slice(stderrIndex + 1)),
    isComplete: !isTruncated && !allLines.some((line) => TRUNCATION_PATTERN.test(line)),
  }
}
