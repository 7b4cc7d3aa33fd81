import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { parse } from 'yaml'
import { ROOT } from '../../scripts/toolchain/cache.js'
import { readConfig } from '../../src/config/index.ts'
import { resolveOtlpSettings } from '../../src/export/otlp/settings.ts'
import { createTempDirectory } from '../support/cleanup.ts'

const READMES = globSync('README*.md', { cwd: ROOT })
const DOC_PAGES = globSync('docs/**/*.md', { cwd: ROOT })
const PAGES = [...READMES, ...DOC_PAGES]

const readPage = (page) => readFileSync(join(ROOT, page), 'utf8')
const readPageWithoutCodeBlocks = (page) => readPage(page).replace(/^```.*?^```/gms, '')
const getCaptures = (text, pattern) => Array.from(text.matchAll(pattern), ([, first]) => first)

/** Returns the heading anchors of `page`, as GitHub generates them. */
const getAnchors = (page) =>
  getCaptures(readPageWithoutCodeBlocks(page), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  )

afterEach(() => vi.unstubAllEnvs())

test('every relative link and anchor resolves', () => {
  const links = PAGES.flatMap((page) =>
    getCaptures(readPageWithoutCodeBlocks(page), /\]\((?!\w+:)([^)\s]+)\)/g).map((link) => ({ page, link })),
  )
  const brokenLinks = links.filter(({ page, link }) => {
    const [path, anchor] = decodeURI(link).split('#')
    const target = path ? join(dirname(page), path) : page
    // `assets` copies the docs together with these directories only.
    if (DOC_PAGES.includes(page) && !/^(docs|examples|alerts|dashboards)\//.test(target)) return true
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !getAnchors(target).includes(anchor))
  })
  expect(links.length).toBeGreaterThan(PAGES.length)
  expect(brokenLinks).toEqual([])
})

test.for(['README.md', 'README.zh.md'])('the tables of %s list every page', (readme) => {
  const listedPages = getCaptures(readPage(readme), /^\| \[.*?\]\((.*?)\)/gm)
  expect(listedPages.toSorted()).toEqual(DOC_PAGES.toSorted())
})

test('every sample plugin config entry is valid', () => {
  const home = createTempDirectory('home')
  vi.stubEnv('HOME', home)
  const samples = PAGES.flatMap((page) =>
    getCaptures(readPage(page), /^```yaml\n(.*?)^```/gms)
      .filter((text) => text.includes('id: dsh-exporter'))
      .map((text) => ({ page, text })),
  )
  const warnings = []
  for (const { page, text } of samples) {
    for (const path of getCaptures(text, /File: ~\/(\S+)/g)) {
      mkdirSync(dirname(join(home, path)), { recursive: true })
      writeFileSync(join(home, path), 'name=value\n')
    }
    const warn = (line) => warnings.push(`${page}: ${line}`)
    const { id: _, config, ...rest } = parse(text).find(({ id }) => id === 'dsh-exporter')
    expect(rest, page).toEqual({})
    resolveOtlpSettings(readConfig(config, {}, warn).otlp, {}, warn)
  }
  expect(samples.map(({ page }) => page)).toContain('docs/configuration.md')
  expect(warnings).toEqual([])
})
