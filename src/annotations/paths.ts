// The location of annotation files: one for each session, and one for each day of requests that have no session.

import { hash } from 'node:crypto'
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { parseSessionlessDate } from './sessionless-id.ts'

/** No more records are appended to a file of this size, which holds about 40,000 requests. */
export const MAX_FILE_BYTES = 16 * 2 ** 20

const getAnnotationsDirectory = (home: string) => join(home, 'dsh-exporter', 'annotations', 'v1')

export const getSessionlessDirectory = (home: string) => join(getAnnotationsDirectory(home), 'sessionless')

/** Returns a hash of `sessionId`, which is not itself a safe file name. */
export const getAnnotationKey = (sessionId: string) => hash('sha256', sessionId).slice(0, 32)

/** Session files are sharded into 256 directories by their key. */
export function getAnnotationPath(home: string, sessionId: string): string {
  const date = parseSessionlessDate(sessionId)
  if (date) return join(getSessionlessDirectory(home), `${date}.jsonl`)
  const key = getAnnotationKey(sessionId)
  return join(getAnnotationsDirectory(home), key.slice(0, 2), `${key.slice(2)}.jsonl`)
}

/** Returns the paths of the session files by key, except for those of `excludedIds`. */
export function listAnnotationFiles(home: string, excludedIds: ReadonlySet<string | undefined>): Map<string, string> {
  const directory = getAnnotationsDirectory(home)
  const paths = new Map<string, string>()
  if (!existsSync(directory)) return paths
  const excludedKeys = new Set(Array.from(excludedIds, (id = '') => getAnnotationKey(id)))
  for (const shard of readdirSync(directory).filter((name) => /^[\da-f]{2}$/.test(name))) {
    for (const name of readdirSync(join(directory, shard))) {
      const key = shard + name.slice(0, -'.jsonl'.length)
      if (!excludedKeys.has(key) && /^[\da-f]{30}\.jsonl$/.test(name)) paths.set(key, join(directory, shard, name))
    }
  }
  return paths
}
