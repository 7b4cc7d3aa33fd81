// Parses statuses that a command prints with `echo`, as in `npm test; echo "exit: $?"` or `tsc && echo OK || echo BAD`.

import type { StatusConstraint } from '../exit-status.ts'
import { EXPANSION } from '../expansion.ts'
import type { ParsedCommand } from '../scope.ts'
import { normalizeLine } from './lines.ts'

/** Each echo is compared with every line. */
export const MAX_ECHOES = 24
const STATUS_PATTERN = /^\d{1,3}$/

export interface EchoMatcher {
  index: number
  /** Returns whether `line` is the output of this `echo`. */
  matchesLine(line: string): boolean
  /** Extracts the status from `line`. Defined only if the `echo` prints a status. */
  extractStatus?(line: string): string
  /** The `echo` prints only a status. */
  isStatusOnly?: boolean
}

export function createEchoMatchers(commands: readonly ParsedCommand[]): EchoMatcher[] {
  return commands.flatMap(({ program, words, printedStatus, stdoutTarget, captured }, index): EchoMatcher[] => {
    if (program !== 'echo' || stdoutTarget || captured) return []
    const text = normalizeLine(
      words
        .slice(words[1] === '-e' ? 2 : 1)
        .join(' ')
        .replaceAll('\\n', ' '),
    )
    if (printedStatus === undefined) return [{ index, matchesLine: (line) => line === text }]
    const [prefix = '', suffix = ''] = text.split(EXPANSION)
    const extractStatus = (line: string) => line.slice(prefix.length, line.length - suffix.length)
    const matchesLine = (line: string) =>
      line.startsWith(prefix) && line.endsWith(suffix) && STATUS_PATTERN.test(extractStatus(line))
    return [{ index, matchesLine, extractStatus, isStatusOnly: prefix + suffix === '' }]
  })
}

/**
 * Returns the constraints from echoed lines. A runner can also print a plain word or number, so those count only as the
 * last line.
 */
export function getEchoConstraints(echoes: readonly EchoMatcher[], stdout: readonly string[]): StatusConstraint[] {
  return echoes.flatMap((echo) => {
    const [line, duplicate] = (echo.extractStatus && !echo.isStatusOnly ? stdout : stdout.slice(-1)).filter(
      echo.matchesLine,
    )
    if (line === undefined || duplicate !== undefined) return []
    if (echoes.some((other) => other !== echo && other.matchesLine(line))) return []
    return [{ index: echo.index, isZero: Number(echo.extractStatus?.(line) ?? 0) === 0 }]
  })
}
