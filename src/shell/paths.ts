// Platform-independent helpers for paths in commands. None of them accesses the file system.

import { posix } from 'node:path'

/** Longer strings are not treated as paths, and would be slow to normalize. */
export const MAX_PATH_LENGTH = 1024
const NEEDS_NORMALIZATION = /\\|\/(?:\/|$)|(?:^|\/)\.\.?(?:\/|$)/
const EXTENDED_LENGTH_PREFIX = /^\\\\\?\\/
const ABSOLUTE_PATH = /^(?:[/~$]|[a-z]:\/)/i
const TEMPORARY_PATH =
  /^(?:(?:\/private|\/var|[a-z]:)?\/te?mp|\/var\/folders|(?:[a-z]:|\/[a-z])\/(?:Users\/[^/]+\/AppData\/Local|Windows)\/Temp|\$\{?(?:env:)?te?mp(?:_?dir)?\b[^/]*)(?:\/|$)/i
const OUTPUT_PATH =
  /^\/(?:dev|proc)\/|^(?:\$null|nul|-)$|^\$\(mktemp|\.(?:log|out|err|te?mp|pid)$|(?:^|[/_.-])(?:out|output|log|results?|errors?)\.txt$|^\$\{?(?:\w*_)?(?:log|out|output|te?mp)(?:_?file)?\}?$/i
const CACHE_PATH = /(?:^|\/)(?:__pycache__|node_modules|\.\w*cache)(?:\/|$)/
const PLAIN_PROGRAM_NAME = /^[a-z]+$/
const LAUNCHER_SUFFIX = /\.(?:exe|cmd|bat|ps1|phar)$|(?<=.)@[^@]*$/
const SCRIPT_EXTENSION = /\.(?:[cm]?[jt]s|py|sh|bash|zsh|rb|php|pl|ps1|bat|cmd)$/i
const VERSIONED_PROGRAM = /^(python|pypy|php|ruby|gcc|g\+\+|clang(?:\+\+|-tidy|-format)?)-?[\d.]+$/

/** Normalizes `./a/`, `a` and `.\a` to the same string. Returns an empty string for the current directory. */
export function normalizePath(path: string): string {
  if (path.length > MAX_PATH_LENGTH || !NEEDS_NORMALIZATION.test(path)) return path
  const normalized = posix.normalize(path.replace(EXTENDED_LENGTH_PREFIX, '').replaceAll('\\', '/'))
  return normalized === '.' || normalized === './'
    ? ''
    : normalized.length > 1 && normalized.endsWith('/')
      ? normalized.slice(0, -1)
      : normalized
}

export function resolvePath(base: string, path: string): string {
  const normalized = normalizePath(path)
  if (normalized === '') return normalizePath(base)
  return !base || ABSOLUTE_PATH.test(normalized) ? normalized : normalizePath(`${base}/${normalized}`)
}

/** Returns whether `path` is a device, a log, a cache or similar output, rather than a project file. */
export function isOutputPath(path: string): boolean {
  return OUTPUT_PATH.test(path) || CACHE_PATH.test(path)
}

export function isTemporaryPath(path: string): boolean {
  return TEMPORARY_PATH.test(path)
}

/** Normalizes a path for comparison, including Windows paths: Git Bash writes `C:/` as `/c/`. */
export const toComparablePath = (path: string) =>
  /^(?:[a-z]:|\/[a-z])\//i.test(path) ? path.replace(/^\/?([a-z]):?/i, '$1:').toLowerCase() : path

export const isScriptPath = (word: string) => SCRIPT_EXTENSION.test(word)

/** Returns whether `word` is a script or a program path, rather than an installed program. */
export function isProjectProgram(word: string): boolean {
  return isScriptPath(word) || (/[/\\]/.test(word) && !/^\/(?:usr|bin|opt)\//.test(word))
}

/** Returns the tool table name of a program, such as `tsc` for `./node_modules/.bin/tsc.cmd`. */
export function getProgramName(word: string): string {
  if (PLAIN_PROGRAM_NAME.test(word)) return word
  const file = word.slice(Math.max(word.lastIndexOf('/'), word.lastIndexOf('\\')) + 1).toLowerCase()
  const name = file.replace(LAUNCHER_SUFFIX, '').replace(VERSIONED_PROGRAM, '$1')
  return word.includes('node_modules') ? name.replace(/\.[cm]?js$/, '') : name
}
