library ieee;
use ieee.numeric_std.all;

package dot_pkg is
  subtype sample_t is signed(7 downto 0);
  type samples_t is array (natural range <>) of sample_t;
end package;
