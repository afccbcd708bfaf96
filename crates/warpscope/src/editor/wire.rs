//! The framing that both protocols share: a `Content-Length` header, an empty line, then JSON.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

const LONGEST_HEADER: u64 = 4096;

/// The next message's JSON, unparsed, or `None` at the end of the stream.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(LONGEST_HEADER).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match (line.trim().split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(value.trim().parse::<u64>().map_err(|_| no_header())?);
            }
            (Some((name, _)), _) if name.chars().all(|c| c.is_alphabetic() || c == '-') => {}
            (None, None) if line.trim().is_empty() => {}
            (None, Some(length)) if line.trim().is_empty() => {
                // The buffer grows with what arrives, not with what the header claims.
                let mut body = Vec::new();
                input.take(length).read_to_end(&mut body)?;
                return Ok((body.len() as u64 == length).then_some(body));
            }
            _ => return Err(no_header()),
        }
    }
}

fn no_header() -> io::Error {
    io::Error::other("a message must start with a `Content-Length` header")
}

/// Writes it in one call, so that threads which share standard output do not mix their messages.
pub fn write(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_string(message)?;
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}

/// A client that has stopped reading has left, and will close standard input too.
pub fn send(message: &impl Serialize) {
    let _ = write(io::stdout(), message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_count_bytes_and_other_headers_are_skipped() {
        let mut stream = b"Content-Type: text\r\n".to_vec();
        write(&mut stream, &"é").unwrap();
        let mut stream = &stream[..];
        assert_eq!(read(&mut stream).unwrap().unwrap(), "\"é\"".as_bytes());
        assert_eq!(read(&mut stream).unwrap(), None);
    }

    #[test]
    fn a_wrong_header_is_an_error_and_a_short_body_the_end() {
        assert!(read(&mut &b"{\"id\": 1}\n"[..]).is_err());
        assert!(read(&mut &b"Content-Length: -1\r\n\r\n"[..]).is_err());
        assert_eq!(read(&mut &b"Content-Length: 99999999999999\r\n\r\n{}"[..]).unwrap(), None);
    }
}
