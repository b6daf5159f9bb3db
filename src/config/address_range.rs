//! The addresses that an ACL's host stands for.

use std::net::IpAddr;

/// One IP address, or a range in CIDR notation such as `10.0.0.0/8`.
#[derive(Clone, Copy)]
pub struct AddressRange {
    base: IpAddr,
    /// How many of an address's last bits may differ from the base's.
    free_bits: u32,
}

impl AddressRange {
    pub fn parse(text: &str) -> Option<Self> {
        let Some((base, fixed_bits)) = text.split_once('/') else {
            let base = text.parse::<IpAddr>().ok()?.to_canonical();
            return Some(Self { base, free_bits: 0 });
        };
        // Kafka too refuses a range of IPv4 addresses that is written as IPv6.
        let base = base
            .parse()
            .ok()
            .filter(|it: &IpAddr| *it == it.to_canonical())?;
        let width: u32 = if base.is_ipv4() { 32 } else { 128 };
        let free_bits = width.checked_sub(fixed_bits.parse().ok()?)?;
        Some(Self { base, free_bits })
    }

    /// `address` must be canonical.
    pub fn contains(self, address: IpAddr) -> bool {
        let differing = match (self.base, address) {
            (IpAddr::V4(base), IpAddr::V4(it)) => u128::from(base.to_bits() ^ it.to_bits()),
            (IpAddr::V6(base), IpAddr::V6(it)) => base.to_bits() ^ it.to_bits(),
            _ => return false,
        };
        differing.unbounded_shr(self.free_bits) == 0
    }
}

#[test]
fn a_range_has_the_addresses_of_its_family_that_share_its_first_bits() {
    for (range, inside, outside) in [
        ("10.0.0.1", "10.0.0.1", "10.0.0.0"),
        ("::ffff:10.0.0.1", "10.0.0.1", "::1"),
        ("10.0.0.9/23", "10.0.1.255", "10.0.2.0"),
        ("0.0.0.0/0", "255.0.0.1", "::1"),
        ("2001:db8::/32", "2001:db8:ffff::1", "2001:db9::"),
        ("::/0", "ffff::1", "10.0.0.1"),
    ] {
        let has = |it: &str| {
            AddressRange::parse(range)
                .unwrap()
                .contains(it.parse().unwrap())
        };
        assert!(has(inside) && !has(outside), "{range}");
    }
}
