# shellcheck shell=bash
# Functions that make NAME.key, NAME.crt, and NAME.pem with the key and its chain.

new_key() {
  case $2 in
    P-*) openssl genpkey -algorithm EC -pkeyopt "ec_paramgen_curve:$2" -out "$1.key" ;;
    rsa:*) openssl genrsa -out "$1.key" "${2#rsa:}" ;;
    *) openssl genpkey -algorithm "$2" -out "$1.key" ;;
  esac
}

# root NAME KIND [OPTION...]: self-signed, and by default an authority.
root() {
  new_key "$1" "$2"
  openssl req -x509 -key "$1.key" -subj "/CN=$1" -out "$1.crt" "${@:3}"
  cat "$1.key" "$1.crt" >"$1.pem"
}

# issue NAME KIND ISSUER [EXTENSIONS]: without extensions it is version 1. ISSUER may be NAME.
issue() {
  local sign=(x509 -req -days "${DAYS-30}") by=(-CA "$3.crt" -CAkey "$3.key")
  if [[ $1 == "$3" ]]; then by=(-key "$1.key"); fi
  if [[ ${4-} ]]; then
    echo "$4" >"$1.ext"
    sign+=(-extfile "$1.ext")
  elif openssl req -help 2>&1 | grep -q x509v1; then
    # From 3.2 on, OpenSSL makes version 1 only when it is asked to.
    sign=(req -x509v1 -config /dev/null)
  fi
  new_key "$1" "$2"
  openssl req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"
  openssl "${sign[@]}" "${by[@]}" -in "$1.csr" -out "$1.crt"
  cat "$1.key" "$1.crt" >"$1.pem"
  if [[ -e $3.ext ]]; then cat "$3.crt" >>"$1.pem"; fi
}

# p12 NAME: NAME.p12 from NAME.pem.
p12() { openssl pkcs12 -export -in "$1.pem" -out "$1.p12" -passout "pass:$PASSWORD"; }

# store FILE TYPE OPTION...: keytool on a store.
store() {
  keytool -J-XX:TieredStopAtLevel=1 "${@:3}" -noprompt -keystore "$1" -storetype "$2" -storepass "$PASSWORD"
}

# pair FILE TYPE OPTION...: a store with a new key, whose certificate is FILE.crt.
pair() {
  store "$1" "$2" -genkeypair -dname "CN=$1" -keypass "${KEY_PASSWORD-$PASSWORD}" "${@:3}"
  store "$1" "$2" -exportcert -rfc -file "$1.crt"
}
