// Disk usage of the file systems that dsh writes to.
import fs from 'node:fs/promises'
import { dirname } from 'node:path'
import { findExistingAncestor } from '../../util/files.ts'
import type { Sampler } from '../sampler.ts'

export interface DiskUsage {
  mount: string
  total: number
  free: number
  avail: number
  used: number
  /** From 0 to 1. Reserved blocks count as neither used nor available, as in df. */
  percent?: number
}

/** Samples the file systems that contain the directories, deduplicated and in the same order. */
export const createDiskSampler = (getDirectories: () => string[]): Sampler<DiskUsage[]> => ({
  maxAgeMs: 1000,
  async read() {
    const disks = new Map<string, DiskUsage>()
    for (const directory of getDirectories()) {
      const disk = await getDiskUsage(directory)
      disks.set(disk.mount, disk)
    }
    return [...disks.values()]
  },
})

/** Shared across plugin instances. Otherwise each config reload during a hung read would block another libuv thread. */
const inFlightReads = new Map<string, Promise<DiskUsage>>()

function getDiskUsage(directory: string): Promise<DiskUsage> {
  const reading =
    inFlightReads.get(directory) ??
    findMountPoint(directory)
      .then(readDisk)
      .finally(() => inFlightReads.delete(directory))
  inFlightReads.set(directory, reading)
  return reading
}

/** The working directory can be deleted while dsh runs, for example a git worktree or an old release. */
async function findMountPoint(directory: string): Promise<string> {
  let path = await findExistingAncestor(directory)
  const { dev } = await fs.stat(path)
  while (dirname(path) !== path && (await fs.stat(dirname(path))).dev === dev) path = dirname(path)
  return path
}

async function readDisk(mount: string): Promise<DiskUsage> {
  // Block counts are in units of `frsize`, which differs from `bsize` on Docker Desktop's bind mounts.
  const { blocks, bfree, bavail, frsize } = await fs.statfs(mount)
  const [total, free, avail] = [blocks * frsize, bfree * frsize, bavail * frsize]
  const used = total - free
  return { mount, total, free, avail, used, percent: used + avail > 0 ? used / (used + avail) : undefined }
}
