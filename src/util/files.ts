// Helpers for paths and small files specified in the config.

import { promises, readFileSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

/** Returns `path` as an absolute path, with a leading `~` expanded. */
export const resolveUserPath = (path: string, base = ''): string =>
  resolve(base, /^~($|[/\\])/.test(path) ? join(homedir(), path.slice(2)) : path)

/** Returns the real path of `path` or, if it does not exist, of its nearest existing ancestor. */
export const findExistingAncestor = (path: string): Promise<string> =>
  promises.realpath(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' || dirname(path) === path) throw error
    return findExistingAncestor(dirname(path))
  })

const MAX_BYTES = 1024 * 1024

/**
 * Throws unless `path` is a regular file of at most `MAX_BYTES`. Reading a pipe or device could block the host or
 * exhaust its memory.
 */
export function readSmallFile(path: string): string {
  const stats = statSync(path)
  if (!stats.isFile() || stats.size > MAX_BYTES) throw new Error('not a regular file of at most 1 MiB')
  return readFileSync(path, 'utf8')
}
