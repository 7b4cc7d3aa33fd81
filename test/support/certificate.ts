// Generates a temporary self-signed certificate for 127.0.0.1 and collector.test with openssl, so that no private key
// is committed. With `authority`, another result of this function, that certificate signs it.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory } from './cleanup.ts'

export function createCertificate(name, { authority } = {}) {
  const directory = createTempDirectory('certificate')
  const [certFile, keyFile] = ['crt', 'key'].map((extension) => join(directory, `${name}.${extension}`))
  const options = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ')
  const outputArgs = [
    '-out',
    certFile,
    '-keyout',
    keyFile,
    ...(authority ? ['-CA', authority.certFile, '-CAkey', authority.keyFile] : []),
  ]
  execFileSync('openssl', [...options, '-addext', 'subjectAltName=IP:127.0.0.1,DNS:collector.test', ...outputArgs], {
    stdio: 'pipe',
  })
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') }
}
